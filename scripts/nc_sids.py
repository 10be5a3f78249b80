"""Sudden infant deaths in the 100 counties of North Carolina, 1974–78, with a BYM2 effect.

The data are those of Cressie and Read (1985), as libpysal ships them. Needs `pip install '.[geo]'`.
"""

import geopandas
import libpysal

import gmrfmpi as gm

counties = geopandas.read_file(libpysal.examples.get_path("sids2.shp"))
counties["nonwhite"] = counties["NWBIR74"] / counties["BIR74"]

fit = gm.fit(
    "SID74 ~ 1 + nonwhite",
    counties,
    family={"name": "binomial", "trials": "BIR74"},
    terms={"county": {"model": "bym2", "index": "FIPSNO", "graph": counties}},  # neighbours come from the polygons
    seed=1,
)
print(fit)

rates = fit.predict(counties, thresholds=0.003).set_index(counties["NAME"])
print("\nThe counties most likely to have a risk above 3 deaths in 1,000 births:")
print(rates.nlargest(5, "above_0.003")[["mean", "q025", "q975", "above_0.003"]].round(4))

east = counties[counties.bounds["minx"] > -78]
total = fit.predict(east, totals={"weights": "BIR74"}).iloc[0]
print(
    f"\nExpected deaths in the {len(east)} counties east of 78°W: {total['mean']:.0f} "
    f"(95% interval {total['q025']:.0f} to {total['q975']:.0f}). There were {east['SID74'].sum():.0f}."
)
