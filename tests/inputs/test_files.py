import bz2
import gzip
import lzma
import re
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from multidiscom import limits
from multidiscom.exceptions import InputError, SizeError
from multidiscom.inputs import prepare
from multidiscom.inputs.files import read_table

CLEAN = "id,age,sex,tau\n007,61,f,1.25\n7,70,m,\nNA,,f,-0.5\n"
EXPECTED = [[61, 0, 1.25], [70, 1, np.nan], [np.nan, 0, -0.5]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
WRITE_TABLE = (
    '"id" "age" "sex" "tau"\n"1" "007" 61 "f" 1.25\n"2" "7" 70 "m" NA\n"3" "NA" NA "f" -0.5\n'
)
CBIOPORTAL = "#Patient\tAge\tSex\tTau\n#STRING\tNUMBER\tSTRING\tNUMBER\n#1\t1\t1\t1\n"
TRANSPOSED = "feature,007,7,NA\nage,61,70,\nsex,f,m,f\ntau,1.25,NA,-0.5\n"


def design(path, **options):
    table = read_table(path, "id", **options)
    return prepare(table, np.arange(len(table)))


def assert_clean(data):
    assert list(data.index) == ["007", "7", "NA"]
    assert data.schema.feature_names == ["age", "sex[m]", "tau"]
    assert_array_equal(data.X, EXPECTED)


def saved(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "table.csv"
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("-", "−"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("m,", "m,NA").replace(",,", ",.,"),
        CLEAN.replace("1.25", '"1.25"').replace("sex", '"sex"'),
        CLEAN + ",,,\n\n , ,,\n",
        "Baseline visit\n\n" + CLEAN,
        "Baseline visit,,,\n" + CLEAN,
        "Visit one of four\nid\tage\tsex\ttau\n007\t61\tf\t1.25\n7\t70\tm\tNA\nNA\tNA\tf\t-0.5\n",
        ",id,age,sex,tau\n1,007,61,f,1.25\n2,7,70,m,\n3,NA,,f,-0.5\n",
        EUROPEAN,
        EUROPEAN.replace(";", "\t"),
        EUROPEAN.replace("m;", "m; NA "),
        "sep=;\n" + EUROPEAN,
        CLEAN.replace("id", "ID"),
        CBIOPORTAL + CLEAN.replace(",", "\t"),
        CBIOPORTAL.replace("\t", ",") + CLEAN,
        '# made by "x, version 2\n' * 30 + "\n" + EUROPEAN,
        WRITE_TABLE,
        WRITE_TABLE.replace(" ", "\t"),
        WRITE_TABLE.replace(" ", ","),
        WRITE_TABLE.replace(".", ","),
        WRITE_TABLE.replace('"', ""),
        WRITE_TABLE.replace('"', "").replace(" ", "\t"),
        re.sub(r'\n"\d" ', "\n", WRITE_TABLE),
    ],
)
def test_forms_of_a_table_give_the_clean_result(tmp_path, text):
    assert_clean(design(saved(tmp_path, text)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Baseline, 2020\n" + CLEAN, "--skip-rows 1"),
        ("Baseline,,2020,\n" + CLEAN, "--skip-rows 1"),
        (CLEAN.replace("70,m,", "70"), "Row 3 has 2 cells"),
        (CLEAN.replace("\n7,70,m,", "\n\n\n \n\n7,70"), "Row 7 has 2 cells"),
        (CLEAN.replace("1.25", "1,25"), "Row 2 has 5 cells"),
        (CLEAN.replace("61", "unknown"), "'age' should hold numbers, but row '007' has 'unknown'"),
        (CLEAN.replace("61", '"1,061"'), "'1,061'"),
        (EUROPEAN.replace("m;", "m;low"), "has 'low'"),
        (EUROPEAN.replace("61", "1.061"), "'age' has '1.061' in row 2"),
        ("id;kcal\na;1.250\nb;980\n", "'1.250' could be a decimal mark"),
        ("id\tkcal\na\t1,250\nb\t980\n", "'1,250' could be a decimal mark"),
        (CLEAN.replace("tau", "age"), "Several columns are named 'age'"),
        (CLEAN.replace("007", ""), "Row 2 has no id"),
        (CLEAN.replace("id", "who"), "no id column 'id'.*--transpose"),
        (CLEAN.replace("id", ""), "pass --id ''"),
        ("id,tau\na,1,25\nb,2,5\n", "Row 2 has 3 cells.*R's row names"),
        (CLEAN + "Mean,65.5,,0.4\nSD,6.4,,1.2\n", r"Row 5 \('Mean'\) is a summary"),
        (CLEAN + "\nN,2,,2\nMin,61,,-0.5\nMax,70,,1.25\n", r"Row 6 \('N'\) is a summary"),
        (CLEAN + "Std. Dev.,6.4,,1.2\n", "is a summary"),
        (CLEAN + "Total (n = 3),131,,0.75\n", "is a summary"),
        (CLEAN.replace("NA", "8") + "SD,6.4,,1.2\n", "is a summary"),
        (CLEAN.replace("\n7,", "\nSubtotal,"), "Row 'Subtotal' is a summary"),
        (CLEAN + "Total,131,,0.75\n", "Row 5 .* is a summary"),
        (CLEAN + "Source: the registry,,,\n", "Row 5 .* is a note"),
        (CLEAN.replace("61", '"61'), "Row 2 has 2 cells"),
        ("id,age\n", "no data"),
        ("\n", "empty"),
    ],
)
def test_doubtful_forms_are_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        design(saved(tmp_path, text))


def test_options_settle_what_is_doubtful(tmp_path):
    assert_clean(design(saved(tmp_path, "Baseline, 2020\n" + CLEAN), skip_rows=1))
    assert_clean(design(saved(tmp_path, CLEAN.replace("m,", "m,-999.0")), missing=["-999"]))
    path = saved(tmp_path, "id;kcal\na;1,250\nb;980\n")
    assert_array_equal(design(path, decimal=",").X[:, 0], [1.25, 980])
    path = saved(tmp_path, CLEAN, "utf-16")
    with pytest.raises(InputError, match="--encoding"):
        design(path)
    assert_clean(design(path, encoding="utf-16"))


@pytest.mark.parametrize(
    ("text", "id_column", "columns"),
    [
        ("## plink\n#FID\tIID\tage\nf\ta\t61\nf\tb\t70\n", None, ["#FID", "IID", "age"]),
        ("#FID IID site\nf a oslo\nf b rome\n", "IID", ["#FID", "site"]),
        ("#,age\n#1,61\n#2,70\n", None, ["#", "age"]),
        ("# by year\nsite,2019,2020\na,1,2\nb,3,4\n", None, ["site", "2019", "2020"]),
        ("#Who,Age\n#1,1\nid,age\n#7,61\n8,70\n", None, ["id", "age"]),
    ],
)
def test_a_header_may_itself_begin_with_a_hash(tmp_path, text, id_column, columns):
    table = read_table(saved(tmp_path, text), id_column)
    assert list(table) == columns and len(table) == 2


def test_doubles_are_read_exactly(tmp_path):
    values = np.random.default_rng(0).normal(size=(200, 2)) * [1e-30, 1e9]
    pd.DataFrame(values, columns=["a", "b"]).to_csv(tmp_path / "x.csv", sep=";", decimal=",")
    assert_array_equal(read_table(tmp_path / "x.csv"), values)


def test_parquet_and_excel(tmp_path):
    table = read_table(saved(tmp_path, CLEAN), "id")
    table.to_parquet(tmp_path / "t.parquet")
    assert_clean(design(tmp_path / "t.parquet"))
    path = tmp_path / "t.xlsx"
    table.to_excel(path, sheet_name="visit", startrow=2)
    assert_clean(design(path))

    book = openpyxl.load_workbook(path)
    book.create_sheet("notes")["A1"] = "text"
    book.save(path)
    assert_clean(design(path))
    for row in (["age", "years"], ["tau", "pg/mL"]):
        book["notes"].append(row)
    book.save(path)
    with pytest.raises(InputError, match="'visit', 'notes' with --sheet"):
        design(path)
    assert_clean(design(path, sheet="visit"))
    book["visit"]["B4"] = "#DIV/0!"
    book.save(path)
    with pytest.raises(InputError, match="#DIV/0!"):
        design(path, sheet="visit")


@pytest.mark.parametrize(
    "name",
    ["t.parquet", "t.xlsx", "t.dta", "t.sav", "t.xpt", "t.sas7bdat", "t.gz", "t.xz", "t.zip"],
)
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_text(CLEAN)
    with pytest.raises(InputError, match=f"{name}: This is not a readable"):
        read_table(tmp_path / name)


@pytest.mark.parametrize(
    ("suffix", "compress"), [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress)]
)
def test_compressed_text(tmp_path, suffix, compress):
    path = tmp_path / f"t.csv.{suffix}"
    path.write_bytes(compress(EUROPEAN.encode("utf-16")))
    assert_clean(design(path, encoding="utf-16"))
    path.write_bytes(compress(CLEAN.encode())[:-9])
    with pytest.raises(InputError, match="not a readable"):
        design(path)


def test_a_zip_file_holds_one_table(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", CLEAN)
        archive.writestr("__MACOSX/._t.csv", "x")
    assert_clean(design(tmp_path / "t.zip"))
    with zipfile.ZipFile(tmp_path / "t.zip", "a") as archive:
        archive.writestr("u.csv", CLEAN)
    with pytest.raises(InputError, match=r"one table, not 't\.csv', 'u\.csv'"):
        design(tmp_path / "t.zip")
    with zipfile.ZipFile(tmp_path / "t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.csv", "1,2\n" * 5_000_000)
    with pytest.raises(SizeError, match="200 times its size"):
        design(tmp_path / "t.zip")


def test_text_that_expands_without_end_is_refused_early(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 2_500_000) * 500)
    tracemalloc.start()
    try:
        with pytest.raises(SizeError, match="200 times its size"):
            read_table(tmp_path / "t.csv.gz")
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_other_oversized_tables_are_refused(tmp_path, monkeypatch):
    with pytest.raises(SizeError, match="2,000,000 cells"):
        read_table(saved(tmp_path, "a," * 3_000_000))
    monkeypatch.setattr(limits, "available_memory", lambda: 10**8)
    with saved(tmp_path, CLEAN).open("ab") as file:
        file.truncate(30_000_000)
    with pytest.raises(SizeError, match="30 MB of text"):
        read_table(tmp_path / "table.csv")
    pd.DataFrame({"a": np.zeros(10**7, bool)}).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(SizeError, match="10,000,000 rows"):
        read_table(tmp_path / "t.parquet")


def test_row_names_of_write_table_can_be_the_ids(tmp_path):
    table = read_table(saved(tmp_path, '"a b" "c"\n"s1" 1.5 "x, y"\n"s2" 2 "z"\n'), "")
    assert table.to_dict("index") == {"s1": {"a b": 1.5, "c": "x, y"}, "s2": {"a b": 2, "c": "z"}}


@pytest.mark.parametrize(
    "text",
    [
        TRANSPOSED,
        TRANSPOSED.replace("feature", ""),
        TRANSPOSED.replace("feature,", "").replace(",", "\t"),
        TRANSPOSED.replace(",", ";").replace(".", ","),
        TRANSPOSED.replace("feature", ",V1,V2,V3\nid"),
    ],
)
def test_features_in_rows(tmp_path, text):
    assert_clean(design(saved(tmp_path, text), transpose=True))


def test_features_in_rows_of_other_formats(tmp_path):
    genes = pd.DataFrame([[1, 2.5], [3, np.nan], [5, 6]], ["TP53", "MYC", "MAX"], ["01", "02"])
    genes.to_excel(tmp_path / "a.xlsx")
    genes.to_parquet(tmp_path / "b.parquet")
    genes.reset_index().to_parquet(tmp_path / "c.parquet")
    for path in tmp_path.iterdir():
        table = read_table(path, "id", transpose=True)
        pd.testing.assert_frame_equal(table, genes.T.rename_axis("id"), check_dtype=False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TRANSPOSED.replace("007", "Entrez_Gene_Id"), "describe the features"),
        (TRANSPOSED.replace("tau", "age"), "Several rows are named 'age'"),
        (TRANSPOSED.replace("7,NA", "7,Mean"), "'Mean'.* is a summary"),
    ],
)
def test_doubtful_transposed_tables_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        design(saved(tmp_path, text), transpose=True)


@pytest.mark.parametrize("statistics", [["mean", "std"], ["count", "min", "mean"], ["sum"]])
def test_summaries_are_known_by_their_values_in_any_language(tmp_path, statistics):
    table = pd.DataFrame(np.random.default_rng(0).normal(50, 5, (30, 5))).add_prefix("x")
    pd.concat([table, table.agg(statistics)]).round(1).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match=r"holds the (means|totals) of the rows above"):
        read_table(tmp_path / "t.csv")


@pytest.mark.parametrize("seed", range(30))
def test_subjects_are_not_taken_for_summaries(tmp_path, seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(12, 200), rng.integers(4, 12)
    values = [rng.normal(size=shape), rng.poisson(0.05, shape), rng.integers(1, 4, shape)][seed % 3]
    table = pd.DataFrame(values).add_prefix("x")
    levels = [["Y", "N"], ["ND", "SD"], ["poor", "average"]][seed // 10]
    table.insert(0, "first", [*rng.choice(levels, len(table) - 1), levels[1]])
    table.to_csv(tmp_path / "t.csv", index=False)
    assert read_table(tmp_path / "t.csv").shape == table.shape


def workbook(tmp_path, change):
    book = openpyxl.Workbook()
    for row in (
        ["Baseline"],
        ["id", "site", "a", "b"],
        *([i, "oslo", i, 2 * i] for i in (1, 2, 3)),
    ):
        book.active.append(row)
    change(book.active)
    book.save(tmp_path / "t.xlsx")
    return tmp_path / "t.xlsx"


def test_merged_cells_have_the_value_that_they_show(tmp_path):
    path = workbook(tmp_path, lambda s: [*map(s.merge_cells, ["A1:D1", "B3:B5", "C4:D4", "A4:A5"])])
    table = read_table(path, "id").reset_index()
    assert table.to_numpy().tolist() == [
        ["1", "oslo", 1, 2],
        ["2", "oslo", 2, 2],
        ["2", "oslo", 3, 6],
    ]


@pytest.mark.parametrize(
    ("cell", "value", "message"),
    [("D4", "=2*C4", "Cell D4 has a formula whose value"), ("XFD1048576", "x", "XFD1048576")],
)
def test_a_cell_that_cannot_be_read_is_named(tmp_path, cell, value, message):
    with pytest.raises(InputError, match=message):
        read_table(workbook(tmp_path, lambda sheet: sheet.__setitem__(cell, value)))


def rewritten(path, old, new):
    """The workbook with its XML edited, for what openpyxl does not write."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in parts.items():
            archive.writestr(name, re.sub(old, new, data))
    return path


@pytest.mark.parametrize(
    ("cell", "value"), [(b"><f>2*C4</f><v>4</v>", 4), (b' t="str"><f>""</f><v></v>', np.nan)]
)
def test_a_formula_gives_its_stored_value(tmp_path, cell, value):
    path = rewritten(workbook(tmp_path, id), rb'<c r="D4".*?</c>', b'<c r="D4"' + cell + b"</c>")
    assert_array_equal(read_table(path)["b"], [2, value, 6])


def test_a_stored_zero_is_a_value_only_if_the_workbook_was_calculated(tmp_path):
    cell = b'<c r="D4"><f>2*C4</f><v>0</v></c>'
    path = rewritten(workbook(tmp_path, id), rb'<c r="D4".*?</c>', cell)
    rewritten(path, rb"<calcPr.*?>", b'<calcPr calcId="124519" fullCalcOnLoad="1"/>')
    with pytest.raises(InputError, match="Cell D4 has a formula whose value is not stored"):
        read_table(path)
    assert_array_equal(read_table(rewritten(path, b' fullCalcOnLoad="1"', b""))["b"], [2, 0, 6])


@pytest.mark.parametrize(
    ("end", "message"),
    [
        (b'<mergeCells><mergeCell ref="B3:XFD1048576"/></mergeCells>', "B3:XFD1048576"),
        (b" " * 20_000_000, "200 times its size"),
    ],
    ids=["merged", "packed"],
)
def test_an_oversized_workbook_is_refused(tmp_path, end, message):
    with pytest.raises(SizeError, match=message):
        read_table(rewritten(workbook(tmp_path, id), b"</sheetData>", b"</sheetData>" + end))
