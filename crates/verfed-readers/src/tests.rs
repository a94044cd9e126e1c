use std::io::Write;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, Float64Array, Int64Array, RecordBatch, StringArray};
use proptest::prelude::*;
use verfed_core::{Progress, Result};
use verfed_data::table::*;
use verfed_testing::seeded;

use super::*;

const CLEAN: &str = "id,年龄,城市\n007,1.5,\"北京, 朝阳区\"\n7,,上海市浦东新区\n8,-2000.25,广州市天河区\n";

fn read_with(bytes: &[u8], progress: &mut Progress) -> Result<Table> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    Source::File(file.path().into()).read(&Layout::around("id"), FormatOptions::default(), progress)
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Table> {
    read_with(bytes.as_ref(), &mut Progress::silent())
}

/// Prints the ids, and every other column's name and values.
fn meaning(bytes: impl AsRef<[u8]>) -> Result<String> {
    meaning_of(&read(bytes)?)
}

fn meaning_of(table: &Table) -> Result<String> {
    let (id, rows): (_, Vec<_>) = (table.find("id", "`id`")?, (0..table.rows()).collect());
    let wanted: Vec<_> =
        (0..table.names().len()).filter(|&column| column != id).map(|column| (column, None)).collect();
    let columns = table.infer(&wanted, &rows, ParseOptions::default())?;
    let ids: Vec<_> = rows.iter().map(|&row| table.cell(row, id).text()).collect();
    Ok(format!(
        "{ids:?} {:?}",
        columns.iter().map(|Inferred { column, .. }| (&column.name, &column.values)).collect::<Vec<_>>()
    ))
}

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    meaning(bytes).unwrap_err().to_string()
}

/// Reads a sheet of the workbook that `tests/fixtures/workbook.py` wrote.
fn sheet(anchor: &str, sheet: Option<&str>) -> Result<Table> {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/workbook.xlsx");
    Source::File(path).read(
        &Layout::around(anchor),
        FormatOptions { sheet, ..FormatOptions::default() },
        &mut Progress::silent(),
    )
}

fn labels(values: &[&str], positive: Option<&str>) -> Result<Vec<Option<bool>>> {
    let text: String = values.iter().enumerate().map(|(row, value)| format!("{row},{value}\n")).collect();
    read(format!("id,y\n{text}"))?.labels(1, LabelValues { positive, negative: &[] }, ParseOptions::default())
}

#[test]
fn a_clean_file_means_what_it_says() {
    let numbers = r#"("年龄", Numbers([1.5, NaN, -2000.25]))"#;
    let levels = r#"("城市", Categories { levels: ["北京, 朝阳区", "上海市浦东新区", "广州市天河区"], codes: [0, 1, 2] })"#;
    assert_eq!(meaning(CLEAN).unwrap(), format!(r#"["007", "7", "8"] [{numbers}, {levels}]"#));
}

#[test]
fn a_file_as_people_save_it_means_the_same() {
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(CLEAN.as_bytes()).unwrap();
    let variants: [Vec<u8>; _] = [
        format!("\u{feff}{CLEAN}").into(),
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.trim_end().into(),
        CLEAN.replace("id,", "\"ID\",").into(),
        CLEAN.replace('\n', "\n\n,,\n").into(),
        CLEAN.replace('\n', ",\n").into(),
        CLEAN.replace(",,", ",NA,").into(),
        format!("Customers, March\n\n{CLEAN}").into(),
        "id;年龄;城市\n007;1,5;北京, 朝阳区\n7;;上海市浦东新区\n8;-2.000,25;广州市天河区\n".into(),
        "id\t年龄\t城市\n007\t1.5\t北京, 朝阳区\n7\t\t上海市浦东新区\n8\t-2,000.25\t广州市天河区\n".into(),
        "id, 年龄, 城市\n007, 1.5,\"北京, 朝阳区\"\n7, , \"上海市浦东新区\"\n8, -2000.25, 广州市天河区\n"
            .into(),
        ",id,年龄,城市\n0,007,1.5,\"北京, 朝阳区\"\n1,7,,上海市浦东新区\n2,8,-2000.25,广州市天河区\n".into(),
        utf16,
        gzip.finish().unwrap(),
    ];
    for variant in variants {
        let got = meaning(&variant).unwrap_or_else(|error| error.to_string());
        assert_eq!(got, meaning(CLEAN).unwrap(), "{}", String::from_utf8_lossy(&variant));
    }
}

#[test]
fn parquet_means_the_same_and_its_integer_ids_match_their_digits() {
    let parquet = |ids: ArrayRef| {
        let ratios: ArrayRef = Arc::new(Float32Array::from(vec![Some(0.1), None]));
        let towns: ArrayRef = Arc::new(StringArray::from(vec![Some("a"), None]));
        let batch = RecordBatch::try_from_iter([("id", ids), ("ratio", ratios), ("town", towns)]).unwrap();
        let mut writer = ::parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
        writer.write(&batch).unwrap();
        meaning(writer.into_inner().unwrap()).unwrap()
    };
    let text = |first, second| meaning(format!("id,ratio,town\n{first},0.1,a\n{second},,\n")).unwrap();
    let long = [110_101_199_003_070_011, 110_101_199_003_070_012];
    assert_eq!(parquet(Arc::new(Int64Array::from(long.to_vec()))), text(long[0], long[1]));
    assert_eq!(parquet(Arc::new(Float64Array::from(vec![10.0, 20.0]))), text(10, 20));
}

#[test]
fn a_late_surprise_is_read_or_named_by_its_line() {
    let file = |late: &str, newline| {
        (2..20_000)
            .map(|line| format!("{line},1\n"))
            .fold("id,x\n".to_owned(), |a, b| a + &b)
            .replace('\n', newline)
            + "0,"
            + late
    };
    assert!(meaning(file("3000000000", "\n")).unwrap().ends_with("1.0, 3000000000.0]))]"));
    for (late, message) in
        [("unknown", "is not a number"), ("inf", "is not finite"), ("1e999", "is not finite")]
    {
        for newline in ["\n", "\r\n", "\r"] {
            assert!(
                refusal(file(late, newline)).contains(&format!("line 20000, column `x`: `{late}` {message}"))
            );
        }
    }
}

#[test]
fn a_broken_or_ambiguous_file_names_the_cause() {
    for (text, cause) in [
        ("", "the file is empty"),
        ("idd,x\n1,2\n", "no column `id`; did you mean `idd`?"),
        ("id,x,x\n1,2,3\n", "two columns called `x`"),
        ("id,x\n\n1,\"a\nb\"\n2,3,4\n", "line 5: this row has 3 fields, and the header has 2"),
        ("id,x\n1,a\n2,\"b\n3,c\n", "line 3: a quotation mark opens here"),
        (
            "id;x\n1;1,234\n2;7\n",
            "line 2, column `x`: `1,234` could be thousands or a fraction; set `decimal`",
        ),
        ("id;x\n1;1.5\n2;2,5\n", "line 3, column `x`: `2,5` has a decimal comma"),
        ("PK\u{3}\u{4}", "no whole .xlsx workbook"),
    ] {
        assert!(refusal(text).contains(cause), "{}", refusal(text));
    }
}

#[test]
fn other_columns_settle_an_ambiguous_mark() {
    assert!(meaning("id;x;y\n1;1.234;0,5\n").unwrap().contains("[1234.0]"));
    assert!(meaning("id;x;y\n1;1,234;0.5\n").unwrap().contains("[1234.0]"));
    assert!(meaning("id,x\n1,1.234\n").unwrap().contains("[1.234]"));
}

#[test]
fn a_workbook_means_the_same_under_a_title_and_beside_other_sheets() {
    for name in ["Customers", "customers", "2"] {
        assert_eq!(meaning_of(&sheet("id", Some(name)).unwrap()).unwrap(), meaning(CLEAN).unwrap());
    }
    assert_eq!(meaning_of(&sheet("城市", None).unwrap()).unwrap(), meaning(CLEAN).unwrap());
    for (anchor, name, cause) in [
        ("id", None, "the sheets `Customers`, `Kinds` each have a column `id`; set `sheet`"),
        ("id", Some("Custom"), "has no sheet `Custom`; did you mean `Customers`?"),
        ("idd", Some("Kinds"), "there is no column `idd`; did you mean `id`?"),
    ] {
        let error = sheet(anchor, name).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_workbooks_cells_give_their_values() {
    let table = sheet("id", Some("Kinds")).unwrap();
    let row = |row| (0..5).map(|column| table.cell(row, column).text()).collect::<Vec<_>>();
    assert_eq!(row(0), ["13800138000", "2024-02-29", "true", "1.234", "#N/A"]);
    assert_eq!(row(1)[1..], ["2024-03-01T08:30:00", "false", "2,5", "#DIV/0!"]);
    let numbers = |column| {
        table.infer(
            &[(column, Some(ColumnKind::Number))],
            &[0, 1],
            ParseOptions { decimal: Some(Decimal::Comma), ..ParseOptions::default() },
        )
    };
    assert_eq!(numbers(3).unwrap()[0].column.values, Values::Numbers(vec![1.234, 2.5]));
    assert!(numbers(4).err().unwrap().to_string().contains("row 3, column `ratio`: `#DIV/0!`"));
}

#[test]
fn batches_in_memory_and_blocks_give_the_rows_of_the_file() {
    let batch = |ids: std::ops::Range<i64>| {
        let halves: ArrayRef =
            Arc::new(Float64Array::from_iter_values(ids.clone().map(|id| id as f64 + 0.5)));
        RecordBatch::try_from_iter([
            ("id", Arc::new(Int64Array::from_iter_values(ids)) as ArrayRef),
            ("x", halves),
        ])
        .unwrap()
    };
    let batches = vec![batch(0..3), batch(3..3), batch(3..40_000)];
    let source = Source::Batches { name: "table".into(), schema: batches[0].schema(), batches };
    let text: String = (0..40_000).map(|id| format!("{id},{id}.5\n")).collect();
    let whole =
        source.read(&Layout::around("id"), FormatOptions::default(), &mut Progress::silent()).unwrap();
    assert!(meaning_of(&whole).unwrap() == meaning(format!("id,x\n{text}")).unwrap());

    let (mut blocks, mut seen) = (0, String::new());
    let take = |block: &Table| {
        blocks += 1;
        seen.extend(
            (0..block.rows()).map(|row| format!("{},{}\n", block.line_number(row) - 1, block.cell(row, 1))),
        );
        Ok(())
    };
    assert_eq!(
        source
            .read_in_blocks(&Layout::around("id"), FormatOptions::default(), &mut Progress::silent(), take)
            .unwrap()
            .rows(),
        0
    );
    assert!(blocks > 2 && seen == text);
}

#[test]
fn a_row_past_the_limit_is_refused_without_reading_on() {
    use std::io::Read;
    for start in ["id,x\n1,2\n3,", "id,x\n1,2\n3,\"\n"] {
        let endless = start.as_bytes().chain(std::io::repeat(b'a'));
        let dialect = Dialect { encoding: Some("utf-8".to_owned().try_into().unwrap()), delimiter: None };
        let error = read_text("t", endless, &Layout::around("id"), dialect).err().unwrap();
        assert!(error.to_string().starts_with("t, line 3: this row is past the limit of 16 MiB"), "{error}");
    }
}

#[test]
fn altered_vectors_are_numbers_under_any_decimal_mark() {
    let mut table = read("id;v[0];v[1];x\n1;0,5;2;1,234\n").unwrap();
    let reading = ParseOptions { decimal: Some(Decimal::Comma), ..ParseOptions::default() };
    table.alter_vectors("v", &[0], reading, |_, vector| vector.copy_from_slice(&[1.125, 0.25])).unwrap();
    let columns = table.infer(&[(1, None), (2, None), (3, None)], &[0], reading).unwrap();
    let values: Vec<_> = columns.into_iter().map(|read| read.column.values).collect();
    assert_eq!(values, [1.125, 0.25, 1.234].map(|number| Values::Numbers(vec![number])));
}

#[test]
fn positive_decides_and_is_never_guessed() {
    let (no, yes) = (Some(false), Some(true));
    for obvious in [["-1", "1"], ["0.0", "1.0"], ["FALSE", "True"], ["-1", "+1"]] {
        assert_eq!(labels(&obvious, None).unwrap(), [no, yes]);
    }
    for unclear in [&["1", "2"][..], &["good", "bad"], &["0", "1", "2"]] {
        assert!(labels(unclear, None).unwrap_err().to_string().contains("set `positive`"));
    }
    assert_eq!(labels(&["1", "2.0", "", "01"], Some("2")).unwrap(), [no, yes, None, no]);
    assert!(labels(&["x", "0", "1", "1", "0"], None).unwrap_err().to_string().contains("is on line 2"));
    assert_eq!(labels(&["0", "1"], Some("0")).unwrap(), [yes, no]);
    assert!(
        labels(&["good", "bad"], Some("yes"))
            .unwrap_err()
            .to_string()
            .contains("the labels are `bad`, `good`")
    );
    assert_eq!(labels(&["bad", "Bad", "None"], Some("bad")).unwrap(), [yes, yes, no]);
    assert_eq!(labels(&["0", "1", "None", "-"], None).unwrap(), [no, yes, None, None]);
    assert_eq!(labels(&["-", "+", "?"], Some("+")).unwrap(), [no, yes, None]);
    assert_eq!(labels(&["M", "F"], Some("F")).unwrap(), [no, yes]);
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn what_a_csv_writer_wrote_is_read_back(
        rows in prop::collection::vec(
            ["[a-z]", "([a-z北][a-z,;\"\t|北 ]{0,6}[a-z]|[a-z]\n[a-z,;\"]{0,2}[a-z])?"],
            1..6,
        ),
        delimiter in prop::sample::select(&b",;\t|"[..]),
    ) {
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        writer.write_record(["id", "text"]).unwrap();
        for row in &rows {
            writer.write_record(row).unwrap();
        }
        let table = read(writer.into_inner().unwrap()).unwrap();
        let cells: Vec<_> =
            (0..table.rows()).map(|row| [0, 1].map(|column| table.cell(row, column).to_string())).collect();
        prop_assert_eq!(cells, rows);
    }

    #[test]
    fn any_bytes_give_a_table_or_an_error_of_this_party(
        tail in prop::collection::vec(prop::sample::select(&b"1a,;.\"\r\n \xff\xe5"[..]), 0..40),
    ) {
        let table = read([b"id,x\n", &tail[..]].concat());
        if let Ok(table) = &table {
            prop_assert_eq!(table.names(), ["id", "x"]);
            prop_assert!(table.rows() <= tail.split(|byte| b"\r\n".contains(byte)).count());
        }
        let result = table.and_then(|table| meaning_of(&table));
        prop_assert!(result.err().is_none_or(|error| error.fault() == verfed_core::Fault::Own));
    }
}
