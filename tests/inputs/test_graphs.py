import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.graphs import graph_from_matrix, join, read_graph
from gmrfmpi.inputs.tables import as_table, read_table

PATH_AND_ISLAND = np.array([[0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]])


def same_links(a, b):
    return a.adjacency.shape == b.adjacency.shape and (a.adjacency != b.adjacency).nnz == 0


@pytest.mark.parametrize(
    ("name", "nodes", "edges", "components"),
    [
        ("germany/germany.graph", 544, 1416, 1),
        ("scotland/scotland_connected_edges.csv", 56, 132, 1),
        ("scotland/scotland_islands.graph", 56, 126, 4),
        ("scotland/scotland_3_comp_edges.csv", 56, 127, 3),
        ("scotland/scotland_geobugs.graph", 56, 117, 4),
        ("nc_sids/ncCR85.gal", 100, 246, 1),
        ("nc_sids/ncCC89.gal", 100, 197, 3),
        ("nc_sids/sids2.gal", 100, 231, 1),
        ("neighbour_files/columbus.gal", 49, 115, 1),
        ("neighbour_files/NY_nb.gal", 281, 761, 1),
        ("nyc/nyc_edges.csv", 1921, 5461, 1),
        ("nyc_2095/nyc_2095.graph", 2095, 5161, 8),
        ("us_counties/elect80_queen.graph", 3107, 9063, 6),
        ("lucas_houses/house.graph", 25357, 37437, 1481),
        ("leuk/leuk.graph", 24, 50, 1),
    ],
)
def test_real_graphs_have_their_published_counts(shared, name, nodes, edges, components):
    graph = read_graph(shared / "data" / name)
    A = graph.adjacency
    assert (len(set(graph.ids)), A.nnz, connected_components(A)[0]) == (nodes, 2 * edges, components)
    assert isinstance(A, sparse.csr_array) and A.has_canonical_format
    assert (A.data == 1).all() and (A != A.T).nnz == 0 and not A.diagonal().any()


@pytest.mark.parametrize(
    ("one", "other", "note"),
    [
        ("germany/germany.graph", "germany/germany_0based.graph", "numbers its areas from 0"),
        ("scotland/scotland_islands.graph", "scotland/scotland_islands_edges.csv", "islands: 6, 8, 11"),
    ],
)
def test_two_forms_of_a_real_graph_agree(shared, one, other, note):
    a, b = read_graph(shared / "data" / one), read_graph(shared / "data" / other)
    assert same_links(a, b) and a.ids.tolist() == b.ids.tolist()
    assert note in join(b, as_table({"area": a.ids}), "area")[2][0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g.graph", "4  1 1 2  2 2 1 3  3 1 2  4 0"),
        ("g.txt", "\ufeff# a path\r\n4\r\n3 0\r\n\r\n0 1 1 # an end\r\n2 1 1\r\n1\t2 2 0\r\n"),
        ("g.graph", "4\n1 1 2\n2 2e+00 1 3\n3 1 2\n4 0\n"),
        ("g.gal", "4\n1 1\n2\n2 2\n1 3\n3 1\n2\n4 0\n\n"),
        ("g.txt", "0 4 map id\n1 1\n2\n2 2\n1 3\n3 1\n2\n4 0"),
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


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("neighbour_files/truncated.graph", "claims 10 areas"),
        ("us_counties/elect80_k4_directed_edges.csv", "1,916 in all"),
    ],
)
def test_real_traps_are_refused(shared, name, message):
    with pytest.raises(InputError, match=message):
        read_graph(shared / "data" / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g.graph", "3\n1 1 2\n2 2 1 3\n3 1 2\n"),
        ("g.txt", "3\n1 1\n2\n2 2\n1 3\n3 1\n2\n"),
        ("g.gal", "3\na 1\nb\nb 2\na c\nc 1\nb\n"),
        ("g.csv", "from,to\n1,2\n2,3\n"),
    ],
)
def test_a_mistyped_file_gives_a_graph_or_a_message(write, name, content):
    rng = np.random.default_rng(1)
    for _ in range(150):
        characters = list(content)
        for position in rng.integers(len(content), size=2):
            characters[position] = rng.choice(["", *'0129 \n,-a#"'])
        try:
            A = read_graph(write(name, "".join(characters))).adjacency
        except InputError as error:
            assert name in str(error)
        else:
            assert (A != A.T).nnz == 0 and not A.diagonal().any()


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
