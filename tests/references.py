"""The models of the reference posteriors. It imports nothing of gmrfmpi, so that a benchmark's peer can read it."""

from pathlib import Path

PC = {"pc": {"above": 1, "probability": 0.01}}
WIDE = {"intercept": {"normal": [0, 10]}, "slopes": {"normal": [0, 1]}}
VAGUE = {"intercept": {"normal": [0, 1000]}, "slopes": {"normal": [0, 1000**0.5]}}
BYM2 = {"model": "bym2", "sd": PC, "mix": {"beta": [0.5, 0.5]}}


def scotland(graph):
    term = BYM2 | {"index": "Region", "graph": f"scotland/scotland_{graph}.graph"}
    return "scotland/scotland.csv", "Counts ~ X", {"name": "poisson", "exposure": "E"}, WIDE, term


# data, formula, family, priors, term
CASES = {
    "lowbwt_logit": ("lowbwt/lowbwt.csv", "LOW ~ AGE + LWT + C(RACE) + SMOKE + HT + UI + FTV", "binomial", VAGUE, None),
    "ohio_iid": (
        "ohio/ohio.csv",
        "resp ~ age + smoke",
        "binomial",
        VAGUE,
        {"model": "iid", "index": "id", "sd": {"gamma_precision": [1, 5e-5]}},
    ),
    "nc_sids_icar": (
        "nc_sids/nc_sids.csv",
        "SID74 ~ 1",
        {"name": "binomial", "trials": "BIR74"},
        WIDE,
        {"model": "besag", "index": "FIPSNO", "graph": "nc_sids/ncCR85.gal", "sd": PC},
    ),
    "germany_oral_icar": (
        "germany/oral.csv",
        "Y ~ 1",
        {"name": "poisson", "exposure": "E"},
        WIDE,
        {
            "model": "besag",
            "index": "region",
            "graph": "germany/germany.graph",
            "scale": False,
            "sd": {"gamma_precision": [1, 0.01]},
        },
    ),
    "scotland_bym2": scotland("connected"),
    "scotland_islands_bym2": scotland("islands"),
    "scotland_3comp_bym2": scotland("3_comp"),
    "tokyo_rw2": (
        "tokyo/tokyo.csv",
        "y ~ 1",
        {"name": "binomial", "trials": "n"},
        WIDE,
        {"model": "rw2", "index": "time", "cyclic": True, "sd": PC},
    ),
    "nyc_bym2": (
        "nyc/nyc.csv",
        "events ~ 1",
        {"name": "poisson", "exposure": "exposure"},
        WIDE,
        BYM2 | {"index": "node", "graph": "nyc/nyc.graph"},
    ),
}
LOALOA = (
    "loaloa/loaloa.csv",
    "NO_INF ~ 1",
    {"name": "binomial", "trials": "NO_EXAM"},
    WIDE,
    {
        "model": "matern",
        "coords": ["LONGITUDE", "LATITUDE"],
        "sd": {"pc": {"above": 3, "probability": 0.05}},
        "range": {"pc": {"below": 0.3, "probability": 0.05}},
    },
)


def arguments(shared, case, **more):
    """For `gm.fit`, or a config. The term is called b, and takes `more` keys."""
    (data, formula, family, priors, term), folder = case, Path(shared, "data")
    terms = {"b": term | more | ({"graph": str(folder / term["graph"])} if "graph" in term else {})} if term else {}
    return {"formula": formula, "data": str(folder / data), "family": family, "priors": priors, "terms": terms}
