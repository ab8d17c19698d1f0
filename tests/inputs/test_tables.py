import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ridgemc
from input_files import X, read
from ridgemc.inputs import table

CLEAN = "1.5,-2.25,3\n0.125,5,1000\n7,8.5,-9\n"


@pytest.mark.parametrize("header", [np.logspace(0, 2, 8), np.linspace(1, 0, 8).round(2)])
def test_an_uneven_grid_above_the_numbers_is_no_input(tmp_path, header):
    rows = np.vstack([header, np.random.default_rng(0).normal(size=(12, 8))])
    np.savetxt(tmp_path / "x.csv", rows, delimiter=",")
    keys = {"measure": ridgemc.Gaussian(8), "activation": "relu", "trials": 1, "widths": [4]}
    with pytest.raises(ridgemc.InputError, match="line 1 looks like a header of numbers"):
        ridgemc.run(ridgemc.Workflow(inputs={"kind": "file", "path": tmp_path / "x.csv"}, **keys))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "a,b,c\n" + CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n") + ",,\n,,\n",
        "Run 2,,\n,,\nRows,3,\n,,\nu,v,w\n" + CLEAN,
        "Inputs,,\n,,\n" + CLEAN,
        "x,x,y\nu,v,w\n" + CLEAN,
        "u,v,w\n(m),(m),(m)\n" + CLEAN,
        "place,,time\nu,v,w\n" + CLEAN,
        '"length\n(m)",v,w\n' + CLEAN,
        "Na,K,Cl\n" + CLEAN,
        ",400,450,500\n0,1.5,-2.25,3\n1,0.125,5,1000\n2,7,8.5,-9\n",
        ",,0.5,0.1,7\na,0,1.5,-2.25,3\na,1,0.125,5,1000\nb,0,7,8.5,-9\n",
        ",u,v,w\n,1.5,-2.25,3\n,0.125,5,1000\n,7,8.5,-9\n",
        "% from MATLAB\n   1.5e+00\t  -2.25e+00\t 3\t\n 0.125\t5\t1e3\t\n7\t8.5\t-9\t\n",
        "#version 2\n" + CLEAN.replace(",", " ") + "# 1 2 3\n",
        '"","u","v","w"\n"1",1.5,-2.25,3\n"2",0.125,5,1000\n"3",7,8.5,-9\n',
        '"";"u";"v";"w"\n"1";1,5;-2,25;3\n"2";0,125;5;1000\n"3";7;8,5;-9\n',
        '"u" "v" "w"\n"4" 1.5 -2.25 3\n"4.1" 0.125 5 1000\n"a; b" 7 8.5 -9\n',
        "u\tv\tw\n8\t1.5\t-2.25\t3\n2\t0.125\t5\t1000\n5\t7\t8.5\t-9\n",
        "Row,u,v,w\n#1,1.5,-2.25,3\n#2,0.125,5,1000\nc.3,7,8.5,-9\n",
        ',u,v,w\n"% fat",1.5,-2.25,3\n# 4,1,1,1\nb,0.125,5,1000\n# a, b, c, d\nc,7,8.5,-9\n',
        CLEAN + "# mean,2.5,3\n",
        "#,u,v,w\n1,1.5,-2.25,3\n2,0.125,5,1000\n3,7,8.5,-9\n",
        CLEAN.replace(",", ";").replace(".", ","),
        "Inputs of the second run\n\nx 1,x 2,x 3\n" + CLEAN,
        "sep=,\n# made by hand\n" + CLEAN,
        '"1,5","-2,25","3"\n"0,125","5","1000"\n"7","8,5","-9"\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "x.csv").write_bytes(text.encode())
    np.testing.assert_array_equal(read(tmp_path / "x.csv"), X)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no inputs"),
        ("a,b,c\n", "no inputs"),
        ("t,a,b,c\n0,1,2,3\n", "line 2 has 4 values.*index column"),
        ("id,a,b\n7,1.5,2\n3,3,4\n", "column 1 looks like an index"),
        ("0,1.5,2\n1,3,4\n2,5,6\n", "column 1 looks like an index"),
        ('"a" "b"\n"7" 1.5 2\n"3" 3 4\n', "column 1 looks like an index"),
        ("0,1.5,2.0\n2,3.0,4.0\n3,5.0,6.0\n", "column 1 looks like an index.*header = false"),
        ("9;1,5;2,0\n2;3,0;4,0\n", "column 1 looks like an index"),
        ('"7" 1.5 2\n"3" 3 4\n', "column 1 looks like an index"),
        ("a,b\n7,1.5,2\n3,3,4\n", "column 1 looks like an index"),
        ("a,b,c\n7,5,2,1\n3,3,4,1\n", "one value more than the header"),
        ("0,1,2\n5,7,1\n4,4,9\n", "header that pandas"),
        ("400,415,470\n" + CLEAN, "line 1 looks like a header of numbers"),
        ("0.0,0.5,1.0\n" + CLEAN, "line 1 looks like a header of numbers"),
        ("x,x,y\n0,1,0\n" + CLEAN, "line 2 looks like a header.*header = 2"),
        ("x,x,y\n0.1,0.5,0.1\n" + CLEAN, "line 2 looks like a header.*header = 2"),
        (",x,y,z\n,0.1,0.5,0.1\na,1.5,2,3\n", "line 2 looks like a header.*header = 2"),
        ("u,v,w\nn.d.,<LOD,lost\n" + CLEAN, "line 2.*missing values"),
        ('"4.5","2.5","7"\n' + CLEAN, "header of numbers"),
        ("1.5 2 3\n  \n4 5 6\n", "line 2 has only empty cells"),
        ("a,b,c\n1,5,2,1\n2,3,4,1\n3,5,4,1\n", "decimal comma"),
        ("u,v,w\nNA,NA,NA\n" + CLEAN, "line 2, column 1: 'NA'"),
        ("NA,NA,NA\n" + CLEAN, "line 1, column 1: 'NA'"),
        ("u,v,w\n−1,−2,−3\n" + CLEAN, "line 2, column 1"),
        ("u,v,w\nlost,lost,lost\n" + CLEAN, "line 2.*missing values.*header = 2"),
        ("u,v,w\n,,\n" + CLEAN, "line 2 has only empty cells"),
        (",,\n" + CLEAN, "line 1 has only empty cells"),
        (CLEAN + ",,\n" + CLEAN, "line 4 has only empty cells"),
        (CLEAN + "#1.5,2,3\n", "line 4, column 1"),
        (",0,1,2\n0,1.5,2,3\n,0,1,2\n1,4,5,6\n", "line 3 repeats the header"),
        (",u,v,w\na,1,2,3\n% fat,4,5,6\n", "line 3 may be a comment.*'% fat'"),
        ("u v w\n# of rooms 4 5 6\na 1 2 3\n", "line 2 may be a comment.*'# of rooms'"),
        (CLEAN + "1,2,3,4\n", "line 4 has 4 values"),
        ("1,5;1.234;3\n", "thousands separator"),
        (CLEAN + '"1,2,3\n', "line 4 opens a quote"),
        (",a,b\n0,1.5,2\n1,3,4\n", "index column"),
        ("0,1,2\n" + CLEAN, "header that pandas"),
        ("1.5,oops,3\n" + CLEAN, "line 1, column 2: 'oops'"),
        (",2.5,3\n" + CLEAN, "line 1, column 1: the value is missing"),
        (CLEAN + "1,,3\n", "line 4, column 2"),
        (CLEAN + "1,2\n", "line 4 has 2 values"),
        (CLEAN + "1,nan,3\n", "line 4, column 2"),
        ("1,234;2;3\n", "decimal comma or a thousands separator"),
        ("1,5,-2,25,3\n", "decimal comma"),
        ('"1,234.5",2,3\n', "'1,234.5' is not a finite number"),
        ("#DIV/0!,2,3\n" + CLEAN, "line 1, column 1: '#DIV/0!'"),
        ("#N/A,#N/A,#N/A\n" + CLEAN, "line 1, column 1: '#N/A'"),
        (CLEAN + "#NAME?,2,3\n", "line 4, column 1"),
        (CLEAN + "####,2,3\n", "line 4, column 1"),
    ],
)
def test_tables_that_could_be_misread_are_refused(tmp_path, text, message):
    (tmp_path / "x.csv").write_text(text)
    with pytest.raises(ridgemc.InputError, match=rf"x\.csv: .*{message}"):
        read(tmp_path / "x.csv")


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("dim", [1, 2, 4])
def test_what_pandas_writes_is_read_exactly_or_refused(tmp_path, separator, dim):
    """Whether the dimension is right or one too many, no label is read and no row is lost."""
    rng, path = np.random.default_rng(dim), tmp_path / "x.csv"
    names = list("uvwz")[:dim]
    labels = [None, names, pd.MultiIndex.from_product([["x"], names])]
    indexes = [None, pd.Index([9, 2, 14, 5, 3], name="id"), pd.Index([9, 2, 14, 5, 3])]
    samples = [rng.normal(size=(5, dim)), rng.integers(10, 99, (5, dim))]
    for x, columns, index, has_index in itertools.product(samples, labels, indexes, (True, False)):
        pd.DataFrame(x, index, columns).to_csv(path, sep=separator, index=has_index)
        try:
            np.testing.assert_array_equal(read(path, dim), x, path.read_text())
        except ridgemc.InputError:
            assert columns is not names, path.read_text()
        with pytest.raises(ridgemc.InputError):
            print(path.read_text(), read(path, dim + 1))


@pytest.mark.parametrize("decimals", [2, 17])
@pytest.mark.parametrize(
    "levels",
    [
        [[400.0, 450.0, 520.0, 680.0]],
        [[402.5, 450.25, 520.75]],
        [[532.5]],
        [[17.0, 3.0, 42.0, 8.0]],
        [[17, -3, 17, 8]],
        [list("abcd"), [1, 2, 1, 2]],
        [list("abc"), [2020, 2020, 2020]],
        [list("abc"), [10.5, 20.5, 12.5]],
        [[1, 1, 2, 2], [10, 20, 10, 20]],
        [[1, 1], [10, 20]],
    ],
)
def test_labels_that_are_numbers_are_never_an_input(tmp_path, levels, decimals):
    path, dim = tmp_path / "x.csv", len(levels[0])
    x = np.random.default_rng(0).random((30, dim)).round(decimals)
    pd.DataFrame(x, columns=pd.MultiIndex.from_arrays(levels)).to_csv(path, index=False)
    for header in (None, True)[: len(levels)]:
        with pytest.raises(ridgemc.InputError, match="looks like a header of numbers"):
            read(path, dim, header=header)
    np.testing.assert_array_equal(read(path, dim, header=len(levels)), x)


def test_round_labels_within_the_range_of_the_data_are_refused(tmp_path):
    x = np.random.default_rng(0).random((30, 4))
    pd.DataFrame(x, columns=[0.4, 0.45, 0.52, 0.68]).to_csv(tmp_path / "x.csv", index=False)
    with pytest.raises(ridgemc.InputError, match="unlike the rows below"):
        read(tmp_path / "x.csv", 4)
    assert len(read(tmp_path / "x.csv", 4, header=False)) == 31


@pytest.mark.parametrize("has_names", [False, True])
def test_a_first_input_may_be_round(tmp_path, has_names):
    rng, path, t = np.random.default_rng(0), tmp_path / "x.csv", np.linspace(-1, 1, 100)
    for x in (
        np.vstack([np.zeros(3), rng.normal(500, 1, (30, 3))]),
        rng.integers(0, 256, (30, 4)),
        rng.random((30, 4)) * (rng.random((30, 4)) < 0.3),
        np.eye(5),
        t[:, None],
        np.column_stack([t, t**2]),
        np.array(list(itertools.product(t, t + 3))),
    ):
        frame = pd.DataFrame(x).add_prefix("x")
        frame.to_csv(path, index=False, header=has_names)
        np.testing.assert_array_equal(read(path, x.shape[1]), x)
        np.savetxt(path, x, header=" ".join(frame) * has_names)
        np.testing.assert_array_equal(read(path, x.shape[1]), x)


@pytest.mark.parametrize("dim", [1, 3])
@pytest.mark.parametrize("row", [0, 2])
@pytest.mark.parametrize("mark", ["", "NA", "NaN", "NULL", "#N/A", "?", "-"])
@pytest.mark.parametrize("index", [True, False])
def test_a_missing_row_is_never_dropped(tmp_path, dim, row, mark, index):
    frame = pd.DataFrame(np.full((4, dim), 0.5), columns=list("uvw")[:dim])
    frame.iloc[row] = np.nan
    frame.to_csv(tmp_path / "x.csv", na_rep=mark, index=index)
    with pytest.raises(ridgemc.InputError, match=f"line {row + 2}"):
        read(tmp_path / "x.csv", dim)


@given(st.lists(st.floats(allow_nan=False, min_value=-1e150, max_value=1e150), min_size=2))
def test_every_bit_is_kept(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "bits.csv"
    pd.Series(values, name="u").to_csv(path, index=False)
    assert read(path, 1, header=1).tobytes() == np.array(values).tobytes()


@pytest.mark.parametrize("header", [None, True])
@pytest.mark.parametrize("names", ["u,v,w", "u v w"])
@pytest.mark.parametrize("delimiter", [",", " "])
def test_numpy_names_its_columns_in_a_comment(tmp_path, header, names, delimiter):
    np.savetxt(tmp_path / "x.txt", X, delimiter=delimiter, header=names)
    found = read(tmp_path / "x.txt", 2, header=header, columns=["w", "u"])
    np.testing.assert_array_equal(found, X[:, [2, 0]])


@pytest.mark.parametrize(
    ("text", "keys", "expected"),
    [
        ("0,1\n5,7\n", {"header": True}, [[5, 7]]),
        ("0,1\n5,7\n", {"header": False}, [[0, 1], [5, 7]]),
        ("Title\n0,1\n5.5,7\n", {"header": True}, [[5.5, 7]]),
        ("u,v\nm,m\n5,7\n", {"header": 2}, [[5, 7]]),
        ("u,v,kind\n5,7,a. b\n6,8,\n", {"columns": ["V", "u"]}, [[7, 5], [8, 6]]),
        ("a,5,7\nb,6,8\n", {"columns": [3, 2]}, [[7, 5], [8, 6]]),
        ("t,400,500\n1,5,7\n", {"columns": ["500", "400"]}, [[7, 5]]),
        ("9,0.5\n2,1.5\n", {"header": False}, [[9, 0.5], [2, 1.5]]),
        ("9,0.5\n2,1.5\n", {"columns": [1, 2]}, [[9, 0.5], [2, 1.5]]),
        ("x,x\n0.1,0.5\n5,7\n", {"header": 2}, [[5, 7]]),
        ("x,x\n5,7\n", {"header": 1}, [[5, 7]]),
        ("0,1\n1,1\n0,1\n", {"header": 1}, [[1, 1], [0, 1]]),
        ("# rooms,u\n5,7\n", {"columns": ["u", "# rooms"]}, [[7, 5]]),
        ("9,-5\n2,1\n", {}, [[9, -5], [2, 1]]),
        (",smokes,u\n0,True,5.5\n1,False,7.5\n", {}, [[1, 5.5], [0, 7.5]]),
        ("smokes;u\nFALSE;5,5\nTRUE;7,5\n", {}, [[0, 5.5], [1, 7.5]]),
        ("id,u\n1,5\n", {"columns": ["id", "u"]}, [[1, 5]]),
    ],
)
def test_the_keys_settle_what_is_ambiguous(tmp_path, text, keys, expected):
    (tmp_path / "x.csv").write_text(text)
    np.testing.assert_array_equal(read(tmp_path / "x.csv", 2, **keys), expected)


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("age,bmi\n5,7\n", {"columns": ["age", "bmj"]}, "did you mean 'bmi'"),
        ("u,u,v\n5,7,1\n", {"columns": ["u", "v"]}, "several columns"),
        ("5,7\n", {"columns": ["u", "v"]}, "no header"),
        ("5,7\n", {"columns": [1, 3]}, "there are 2"),
        ("5,7\n", {"columns": [1]}, "dimension 2"),
        ("5,7\n", {"columns": [0, 1]}, "count from 1"),
        (",u,v\n0,5,7\n", {"columns": [1, 2]}, "counts from 1"),
        ("t,400,500\n1,5,7\n", {"columns": [2, 3]}, "header of numbers"),
        ("x,x\n0.1,0.5\n5,7\n", {"header": True}, "names above it repeat"),
        (",0.5,0.1\na,5.5,7\n", {"columns": [2, 3]}, "header of numbers"),
        ("0,1\n5,7\n0,1\n", {"header": True}, "line 3 repeats the header.*header = 1"),
        ("0,1\n5.5,7\n0,1\n", {"header": 1}, "line 3 repeats the header"),
        ("5,7\n", {"header": 0}, "true, false or"),
        ("5,7\n", {"header": True}, "no inputs"),
    ],
)
def test_wrong_keys_are_explained(tmp_path, text, keys, message):
    (tmp_path / "x.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "x.csv", 2, **keys)


def test_a_fault_in_a_later_batch_has_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "_BATCH_CELLS", 1)
    (tmp_path / "x.csv").write_text("u,v,w\n\n" + CLEAN * 100)
    np.testing.assert_array_equal(read(tmp_path / "x.csv"), np.tile(X, (100, 1)))
    (tmp_path / "x.csv").write_text("u,v,w\n\n" + CLEAN * 100 + "1,2,x\n")
    with pytest.raises(ridgemc.InputError, match="line 303, column 3"):
        read(tmp_path / "x.csv")


@pytest.mark.parametrize("separator", [",", " "])
def test_a_wide_table(tmp_path, separator):
    x = np.random.default_rng(0).normal(size=(3, 600))
    pd.DataFrame(x).add_prefix("x").to_csv(tmp_path / "x.csv", sep=separator)
    np.testing.assert_array_equal(read(tmp_path / "x.csv", 600), x)


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_a_clean_table_is_not_read_cell_by_cell(tmp_path, monkeypatch, separator):
    monkeypatch.delattr(table, "_read_by_cell")
    pd.DataFrame(X, ["a", "b, c", "d.png"], list("uvw")).to_csv(tmp_path / "x.csv", sep=separator)
    np.testing.assert_array_equal(read(tmp_path / "x.csv"), X)


def as_target(frame, form, folder):
    if form == "frame":
        target = {"x": frame, "y": "w"}
    else:
        getattr(frame, f"to_{form}")(folder / f"x.{form}")
        target = {"path": folder / f"x.{form}", "y": "w"}
    return ridgemc.plan(ridgemc.Workflow(target=target, activation="tanh", trials=1, widths=[4]))


@pytest.fixture
def frame():
    return pd.DataFrame(np.random.default_rng(0).random((60, 3)), columns=list("uvw"))


@pytest.mark.parametrize("form", ["csv", "parquet", "frame"])
@pytest.mark.parametrize("rows_below", [0, 1])
def test_a_row_of_totals_is_refused(frame, form, rows_below, tmp_path):
    rows = [frame, frame.sum().to_frame().T, frame[:rows_below]]
    with pytest.raises(ridgemc.InputError, match="row 61 of the data holds the sums"):
        as_target(pd.concat(rows, ignore_index=True).round(4), form, tmp_path)


@pytest.mark.parametrize("form", ["csv", "parquet", "frame"])
def test_a_summary_is_known_by_its_label_anywhere(frame, form, tmp_path):
    frame = frame.rename(index=str)
    assert as_target(frame.rename(index={"7": "ALL", "9": "Totally"}), form, tmp_path).cases == 1
    for label in ("Subtotal", "Grand Total", "All", "mean"):
        with pytest.raises(ridgemc.InputError, match=f"the row called '{label}'"):
            as_target(frame.rename(index={"7": label}), form, tmp_path)


def test_small_counts_that_partly_add_up_are_data(tmp_path):
    counts = [[1, 0, 0]] * 3 + [[1, 1, 0]] * 2 + [[1, 1, 1], [1, 3, 1]]
    pd.DataFrame(counts, columns=list("uvw")).to_csv(tmp_path / "x.csv")
    assert read(tmp_path / "x.csv").tolist() == counts


@pytest.mark.parametrize("name", ["index", "Id", "Row"])
def test_fractions_are_not_dropped_for_being_named_like_an_index(frame, name, tmp_path):
    with pytest.raises(ridgemc.InputError, match=f"'{name}' is named like an index"):
        as_target(frame.rename(columns={"v": name}), "csv", tmp_path)
    assert as_target(frame.rename_axis(name), "csv", tmp_path).cases == 1


def test_the_header_of_a_flags_indicators_is_no_input(frame, tmp_path):
    dummies, path = pd.get_dummies(frame.u > 0.5), tmp_path / "x.csv"
    dummies.to_csv(path, index=False)
    with pytest.raises(ridgemc.InputError, match="indicators; set header"):
        read(path, 2)
    np.testing.assert_array_equal(read(path, 2, header=1), dummies)
    frame.join(dummies).to_csv(path, index=False)
    np.testing.assert_array_equal(read(path, 5), frame.join(dummies).astype(float))


def test_a_shuffled_index_is_no_input_and_the_inputs_are_told(tmp_path, caplog):
    frame = pd.DataFrame(np.random.default_rng(0).random((80, 3)), columns=list("uvw"))
    frame.sample(frac=1, random_state=0).rename_axis("house").to_csv(tmp_path / "x.csv")
    keys = {"activation": "tanh", "trials": 1, "widths": [4]}
    target = {"path": tmp_path / "x.csv", "y": "w"}
    with pytest.raises(ridgemc.InputError, match="first column numbers the rows"):
        ridgemc.plan(ridgemc.Workflow(target=target, **keys))
    ridgemc.plan(ridgemc.Workflow(target=target | {"columns": ["house", "u"]}, **keys))
    frame.to_csv(tmp_path / "x.csv")
    with caplog.at_level("INFO", "ridgemc"):
        ridgemc.plan(ridgemc.Workflow(target=target, **keys))
    assert "x.csv: the inputs are u, v\n" in caplog.text


def test_sparse_counts_are_no_totals(tmp_path):
    counts = np.zeros((9, 12))
    counts[:, :3] = np.random.default_rng(0).integers(1, 5, (9, 3))
    counts[[0, 2, 4, 8], 3] = 1, 1, 1, 3
    np.savetxt(tmp_path / "x.csv", counts, "%d", ",")
    np.testing.assert_array_equal(read(tmp_path / "x.csv", 12, header=False), counts)
