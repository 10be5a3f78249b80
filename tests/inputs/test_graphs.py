import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.graphs import as_graph, graph_from_matrix, join, read_graph
from gmrfmpi.inputs.tables import as_table, read_table

PATH_AND_ISLAND = np.array([[0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]])


def same_links(a, b):
    return a.adjacency.shape == b.adjacency.shape and (a.adjacency != b.adjacency).nnz == 0


# From the README of the data: each file's edges, and the sizes of its components, or their number and the largest.
PUBLISHED = {
    "germany/germany.graph": (544, 1416, [544]),
    "germany/germany_0based.graph": (544, 1416, [544]),
    "scotland/scotland_connected.graph": (56, 132, [56]),
    "scotland/scotland_connected_edges.csv": (56, 132, [56]),
    "scotland/scotland_islands.graph": (56, 126, [53, 1, 1, 1]),
    "scotland/scotland_islands_edges.csv": (56, 126, [53, 1, 1, 1]),
    "scotland/scotland_3_comp.graph": (56, 127, [53, 2, 1]),
    "scotland/scotland_3_comp_edges.csv": (56, 127, [53, 2, 1]),
    "scotland/scotland_geobugs.txt": (56, 117, [53, 1, 1, 1]),
    "scotland/scotland_geobugs.graph": (56, 117, [53, 1, 1, 1]),
    "nc_sids/ncCR85.gal": (100, 246, [100]),
    "nc_sids/ncCC89.gal": (100, 197, [98, 1, 1]),
    "nc_sids/sids2.gal": (100, 231, [100]),
    "neighbour_files/columbus.gal": (49, 115, [49]),
    "neighbour_files/NY_nb.gal": (281, 761, [281]),
    "neighbour_files/scotland_other_numbering.graph": (56, 132, [56]),
    "nyc/nyc.graph": (1921, 5461, [1921]),
    "nyc/nyc_edges.csv": (1921, 5461, [1921]),
    "nyc_2095/nyc_2095.graph": (2095, 5161, [1631, 329, 108, 22, 2, 1, 1, 1]),
    "nyc_2095/nyc_2095_edges.csv": (2095, 5161, [1631, 329, 108, 22, 2, 1, 1, 1]),
    "us_counties/elect80_queen.graph": (3107, 9063, [3099, 4, 1, 1, 1, 1]),
    "us_counties/elect80_queen_edges.csv": (3107, 9063, [3099, 4, 1, 1, 1, 1]),
    "lucas_houses/house.graph": (25357, 37437, (1481, 971)),
    "leuk/leuk.graph": (24, 50, [24]),
}
# Edge lists by code, whose islands only the data name.
DATA_OF = {
    "nyc_2095/nyc_2095_edges.csv": ("nyc_2095/nyc_kid_data.csv", "ct2010full"),
    "us_counties/elect80_queen_edges.csv": ("us_counties/elect80.csv", "FIPS"),
}
TRAPS = {
    "neighbour_files/truncated.graph": "claims 10 areas",
    "us_counties/elect80_k4_directed_edges.csv": "1,916 in all",
}


def test_no_real_neighbour_file_is_left_out(shared):
    patterns = ["*.graph", "*.gal", "*_edges.csv", "*geobugs*"]
    found = {
        path.relative_to(shared / "data").as_posix() for each in patterns for path in shared.glob(f"data/*/{each}")
    }
    assert found == {*PUBLISHED, *TRAPS}


@pytest.mark.parametrize("name", PUBLISHED)
def test_real_graphs_have_their_published_counts(shared, name):
    graph, (nodes, edges, components) = read_graph(shared / "data" / name), PUBLISHED[name]
    if name in DATA_OF:
        graph = join(graph, read_table(shared / "data" / DATA_OF[name][0]), DATA_OF[name][1])[0]
    A = graph.adjacency
    sizes = sorted(np.bincount(connected_components(A)[1]), reverse=True)
    assert (len(set(graph.ids)), A.nnz) == (nodes, 2 * edges) and components in (sizes, (len(sizes), sizes[0]))
    assert isinstance(A, sparse.csr_array) and A.has_canonical_format
    assert (A.data == 1).all() and (A != A.T).nnz == 0 and not A.diagonal().any()


@pytest.mark.parametrize(
    ("one", "other", "note"),
    [
        ("germany/germany.graph", "germany/germany_0based.graph", "numbers its areas from 0"),
        ("scotland/scotland_islands.graph", "scotland/scotland_islands_edges.csv", "islands: 6, 8, 11"),
        ("scotland/scotland_geobugs.graph", "scotland/scotland_geobugs.txt", ""),
    ],
)
def test_two_forms_of_a_real_graph_agree(shared, one, other, note):
    a, b = read_graph(shared / "data" / one), read_graph(shared / "data" / other)
    assert same_links(a, b) and a.ids.tolist() == b.ids.tolist()
    assert note in "".join(join(b, as_table({"area": a.ids}), "area")[2])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g.graph", "4  1 1 2  2 2 1 3  3 1 2  4 0"),
        ("g.txt", "\ufeff# a path\r\n4\r\n3 0\r\n\r\n0 1 1 # an end\r\n2 1 1\r\n1\t2 2 0\r\n"),
        ("g.graph", "4\n1 1 2\n2 2e+00 1 3\n3 1 2\n4 0\n"),
        ("g.gal", "4\n1 1\n2\n2 2\n1 3\n3 1\n2\n4 0\n\n"),
        ("g.txt", "0 4 map id\n1 1\n2\n2 2\n1 3\n3 1\n2\n4 0"),
        ("g.txt", "# map\nlist(N = 4, adj = c(2,\n1, 3,\n2,\n), weights = c(1,1,1,1), num = c(1, 2, 1, 0))"),
        ("g.adj", '"num" <-\nc(1L, 2L, 1L, 0L)\n"adj" <-\nc(2L, 1L, 3L, 2L)\nsumNumNeigh <- 4'),
        ("g.graph.gz", gzip.compress(b"4  1 1 2  2 2 1 3  3 1 2  4 0", mtime=0)),
        ("g.csv.gz", gzip.compress(b"from,to\n2,1\n2,3\n4,\n", mtime=0)),
        ("g.gal", "0 4 carte numéro\r\n1 1\r\n2\r\n2 2\r\n1 3\r\n3 1\r\n2\r\n4 0".encode("cp1252")),
        ("g.txt", "sep=;\nfrom;to\n2;1\n2;3\n4;\n".encode("utf-16")),
        ("g.csv", "from,to\n2,1\n2,3\n4,\n"),
        ("g.csv", '"","a","b"\n"1",1,2\n"2",2,1\n"3",2,3\n"4",3,2\n"5",4,NA\n'),
        ("g.csv", "note,From,To\nriver,2,1\n,2,3\n,4,\n"),
        ("g.txt", "from\tto\n1\t2\n2\t3\n4\t\n"),
    ],
)
def test_every_format_gives_the_same_small_graph(write, name, content):
    graph = read_graph(write(name, content))
    assert graph.ids.tolist() == ["1", "2", "3", "4"]
    assert_array_equal(graph.adjacency.toarray(), PATH_AND_ISLAND)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.graph", "# nothing\n", "is empty"),
        ("g.graph", "1000000000000\n1 0\n", "claims 1,000,000,000,000 areas"),
        ("g.gal", "0 1000000000000 a b\n1 0\n", "claims 1,000,000,000,000 areas"),
        ("g.graph", "3\n1 1 2\n2 2 1 3\n3 1", "line 4: the list breaks off at area 3"),
        ("g.graph", "1\n1 99999999999999999999999\n", "line 2: the list breaks off at area 1"),
        ("g.graph", "2\n1 1 2\n2 1 1\n3 0\n", "line 4: the file goes on after the 2 areas"),
        ("g.graph", "3\n1 1 2\n2 1 1 3\n3 1 2\n", "line 3: area 2 claims 1 neighbours"),
        ("g.graph", "2\n1 1 2\n2 1 -1\n", "line 3: '-' does not belong"),
        ("g.graph", "2\n1 0\n5 0\n", "line 3: area 5 is outside 1 to 2"),
        ("g.graph", "2\n1 0\n1 0\n", "line 3: area 1 has a second entry"),
        ("g.graph", "2\n1 1 0\n2 0\n", "line 2: area 1 lists 0, which is not in the file"),
        ("g.graph", "2\n0 0\n1 1 0\n", "line 3: area 1 lists 0, but 0 does not list 1"),
        ("g.graph", "2\n1 0\n2 1 2\n", "line 3: area 2 is its own neighbour"),
        ("g.graph", "2\n1 2 2 2\n2 1 1\n", "line 2: area 1 lists 2 again"),
        ("g.gal", "areas\na 0\n", "starts with the number of areas"),
        ("g.gal", "2\na 1\nb\nb 1\nz\n", "line 5: area b lists z, which is not in the file"),
        ("g.gal", "2\na 0\n\na 0\n\n", "line 4: area a has a second entry"),
        ("g.gal", "2\na 2\nb\nb 1\na\n", "line 2: area a claims 2 neighbours"),
        ("g.gal", "2\n01 1\n2\n2 1\n1\n", "line 5: area 2 lists 1, which is not in the file"),
        ("g.txt", "list(num = c(1, 1), adj = c(2,", "lacks adj"),
        ("g.txt", "list(num = c(1000000000000, 1),\nadj = c(2, 1))", "num adds up to 1,000,000,000,001"),
        ("g.txt", "list(num = c(1, 1), adj = c(\n2,\n3))", "line 3: area 2 lists 3, which is not in the file"),
        ("g.txt", "list(num = c(1, 1), adj = c(\n2,\nNA))", "line 3: 'N' does not belong in adj"),
        ("g.txt", "list(num = c(1, 0), adj = c(\n2))", "line 2: area 1 lists 2, but 2 does not.*symmetrise: true"),
        ("g.txt", "list(num = c(1, 1), adj = c(2, 1), weights = c(2, 2))", "no weights but 1"),
        ("g.csv", "from,to\na,b\nb,a\nb,c\n", "line 4: area b lists c, but c does not list b"),
        ("g.csv", "from,to\nc,\na,b\na,b\n", "line 4: area a lists b again"),
        ("g.csv", "from,to\na,a\n", "line 2: area a is its own neighbour"),
        ("g.csv", "from,to\n,a\n", "line 2: from is missing"),
        ("g.csv", "a,b\nb,c\n", "the first row is a link"),
        ("g.csv", "from,to,weight\n1,2,0\n", "two columns of IDs"),
    ],
)
def test_bad_graphs_name_the_place(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read_graph(write(name, content))


@pytest.mark.parametrize(("name", "message"), TRAPS.items())
def test_real_traps_are_refused(shared, name, message):
    with pytest.raises(InputError, match=message):
        read_graph(shared / "data" / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g.graph", "4\n1 2 2 2\n2 2 1 3\n3 0\n4 1 4\n"),
        ("g.gal", "4\n1 2\n2 2\n2 2\n1 3\n3 0\n\n4 1\n4\n"),
        ("g.txt", "list(num = c(2, 2, 0, 1), adj = c(2, 2, 1, 3, 4))"),
        ("g.csv", "from,to\n1,2\n1,2\n2,1\n2,3\n4,4\n"),
    ],
)
def test_symmetrise_repairs_and_says_what_it_did(write, name, content):
    with pytest.raises(InputError, match=r"area 4 is its own neighbour.*symmetrise: true"):
        as_graph(write(name, content), "a")
    graph = as_graph(write(name, content), "a", symmetrise=True)
    assert_array_equal(graph.adjacency.toarray(), PATH_AND_ISLAND)
    assert [note.rpartition("with ")[2] for note in graph.notes] == ["4 to 4.", "1 to 2.", "2 to 3."]


def test_symmetrise_completes_real_nearest_neighbours(shared):
    graph = read_graph(shared / "data/us_counties/elect80_k4_directed_edges.csv", symmetrise=True)
    assert (len(graph.ids), graph.adjacency.nnz) == (3107, 12_428 + 1916) and "1,916 in all" in graph.notes[0]


def test_symmetrise_completes_a_matrix():
    graph = as_graph(np.triu(PATH_AND_ISLAND), "a", symmetrise=True)
    assert_array_equal(graph.adjacency.toarray(), PATH_AND_ISLAND)


def test_a_matrix_gives_its_off_diagonal_pattern():
    Q = sparse.coo_array(3 * np.eye(4) - 0.5 * PATH_AND_ISLAND)
    for matrix in (Q, Q.toarray(), PATH_AND_ISLAND.tolist(), PATH_AND_ISLAND > 0):
        assert_array_equal(graph_from_matrix(matrix).adjacency.toarray(), PATH_AND_ISLAND)
    for matrix in (np.triu(PATH_AND_ISLAND), np.ones((2, 3)), np.ones(3), "text", [[np.nan]], None):
        with pytest.raises(InputError):
            graph_from_matrix(matrix)


def test_rows_are_joined_by_id_and_not_by_position(shared):
    graph = read_graph(shared / "data/nc_sids/ncCR85.gal")
    frame = pd.read_csv(shared / "data/nc_sids/nc_sids.csv").sample(90, random_state=1)
    joined, nodes, notes = join(graph, as_table(frame), "FIPSNO")
    assert joined is graph and nodes.dtype == np.int64
    assert_array_equal(graph.ids[nodes].astype(int), frame.FIPSNO)
    assert "without data stay in the model" in notes[0]


@pytest.mark.parametrize(
    ("stem", "data", "column", "load"),
    [
        ("us_counties/elect80_queen", "us_counties/elect80.csv", "FIPS", read_table),
        ("us_counties/elect80_queen", "us_counties/elect80.csv", "FIPS", lambda p: as_table(pd.read_csv(p))),
        ("nyc_2095/nyc_2095", "nyc_2095/nyc_kid_data.csv", "ct2010full", read_table),
    ],
)
def test_the_data_supply_the_islands_of_real_edge_lists(shared, stem, data, column, load):
    folder = shared / "data"
    graph, nodes, notes = join(read_graph(folder / f"{stem}_edges.csv"), load(folder / data), column)
    by_row = read_graph(folder / f"{stem}.graph").adjacency
    assert (graph.adjacency[nodes][:, nodes] != by_row).nnz == 0
    assert "read as islands" in notes[-1]


def test_leading_zeros_are_ignored_only_when_no_ids_would_merge(write):
    graph = read_graph(write("g.csv", "from,to\n01001,01003\n"))
    _, nodes, notes = join(graph, as_table({"a": [1003, 1001]}), "a")
    assert nodes.tolist() == [1, 0] and "1001 is 01001" in notes[0]
    graph = read_graph(write("g.csv", "from,to\n01,001\n"))
    with pytest.raises(InputError, match="a = 1 is not an area"):
        join(graph, as_table({"a": ["01", "001", "1"]}), "a")


def test_a_numbered_list_gains_islands_at_its_end(write):
    graph = read_graph(write("g.csv", "from,to\n1,2\n2,3\n"))
    graph, nodes, _ = join(graph, as_table({"a": [4, 3, 2, 1]}), "a")
    assert nodes.tolist() == [3, 2, 1, 0]
    assert_array_equal(graph.adjacency.toarray(), PATH_AND_ISLAND)


@pytest.mark.parametrize(
    ("name", "content", "index", "message"),
    [
        ("g.graph", "2 0 1 1 1 1 0", [0, 1], "row 0: a = 0 .* must count from 1"),
        ("g.graph", "2 1 1 2 2 1 1", [1, 2, 3], "row 2: a = 3 is not an area of g.graph.* 1 to 2"),
        ("g.gal", "2\n0 1\n1\n1 1\n0\n", [1, 2], "Unknown IDs: 2. Areas without data: 0"),
        ("g.csv", "from,to\n1,2\n", [0, 1, 2], "must count from 1"),
        ("g.csv", "from,to\n0,1\n", [1, 2], "Areas without data: 0"),
        ("g.csv", "from,to\n1,2\n", [1, 2, 4], "a = 4 is not an area"),
        ("g.csv", "from,to\nAshe,Surry\n", ["Ashe", "Sury"], "Areas without data: Surry"),
        ("g.csv", "from,to\nAshe,Surry\n", ["Ashe", "Surry", "surry"], "a = surry is not an area"),
        ("g.csv", "from,to\na,b\n", list("abcdef"), "an island is a row with an empty second cell"),
    ],
)
def test_ids_that_the_graph_lacks_are_errors(write, name, content, index, message):
    with pytest.raises(InputError, match=message):
        join(read_graph(write(name, content)), as_table({"a": index}), "a")
