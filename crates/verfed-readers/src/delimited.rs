//! CSV and its relatives, as people really save them.

use std::io::{self, Cursor, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;
use verfed_core::format::{count, quoted, suggestion};
use verfed_core::{Error, Result, refuse};
use verfed_data::table::{Builder, Cell, Format, Layout, is_footer, same_name};

use super::header::{self, MAX_TITLE_LINES};
use super::records::{BAD_BYTES, Records, parser};

/// A text file's encoding and delimiter, as far as a party gives them. The rest is found from the file.
#[derive(Clone, Copy, Default)]
pub struct Dialect {
    pub encoding: Option<Charset>,
    pub delimiter: Option<Delimiter>,
}

/// The `encoding` setting: any label of the WHATWG Encoding Standard.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Charset(&'static Encoding);

/// The `delimiter` setting: one ASCII character, or `tab`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Delimiter(u8);

const DELIMITERS: [u8; 4] = *b",;\t|";
/// The start of a file that its header is looked for in.
const HEAD_BYTES: u64 = 1 << 20;

pub(super) fn read(path: &Path, input: impl Read, dialect: Dialect, builder: &mut Builder) -> Result<()> {
    let (layout, unreadable) = (builder.layout, |cause| Error::unreadable(path, cause));
    let (start, input) = peek(input, 3).map_err(unreadable)?;
    let marked = Encoding::for_bom(&start).map(|(encoding, _)| encoding);
    let encoding = dialect.encoding.map(|charset| charset.0).or(marked).unwrap_or(UTF_8);
    if let Some(marked) = marked.filter(|&marked| marked != encoding) {
        refuse!("{} starts with the byte order mark of {}; remove `encoding`", path.display(), marked.name());
    }
    // UTF-8 passes through unrepaired, so that its bad bytes can be told from a U+FFFD that it holds.
    let transcoded = (encoding != UTF_8).then_some(encoding);
    let text =
        DecodeReaderBytesBuilder::new().encoding(transcoded).utf8_passthru(true).strip_bom(true).build(input);
    let (head, text) = peek(text.chain(&b"\n"[..]), HEAD_BYTES).map_err(unreadable)?;
    let header = find_header(&head, layout, dialect.delimiter).map_err(|error| {
        let text = String::from_utf8_lossy(&head);
        match text.lines().take(MAX_TITLE_LINES).position(|line| line.contains(['\u{fffd}', '\0'])) {
            Some(index) => Error::own(BAD_BYTES).within(format!("{}, line {}", path.display(), index + 1)),
            None => error.within(path.display()),
        }
    })?;

    let (mut records, width) =
        (Records::new(path, text, header.delimiter, transcoded.is_some()), header.names.len());
    builder.header(&header.names, Format::Text)?;
    for _ in 0..=header.last {
        records.next(None)?;
    }
    while let Some((record, line)) = records.next(Some(width))? {
        let at_line = |message| Error::own(message).within(format!("{}, line {line}", path.display()));
        builder
            .unpack_limits
            .count_line(record.as_slice(), record.len())
            .map_err(|error| at_line(error.to_string()))?;
        let holds_something = |field: &str| !Cell::from_text(field).is_empty();
        if !record.iter().any(holds_something) {
            continue;
        }
        if record.len() == 1 && width > 1 {
            if !is_footer(record[0].trim()) {
                return Err(at_line(format!(
                    "this line is the one field {}, and the header has {width}; remove it if it is a footer \
                     or a note",
                    quoted(&record[0])
                )));
            }
            builder.skip_footer(line);
            continue;
        } else if record.len() < width
            || record.len() > width && record.iter().skip(width).any(holds_something)
        {
            return Err(at_line(format!(
                "this row has {}, and the header has {width}; look for a stray delimiter or quotation mark",
                count(record.len(), "field")
            )));
        }
        for (column, field) in record.iter().take(width).enumerate() {
            builder.push(column, cell(field))?;
        }
        builder.end_rows(line..line + 1)?;
    }
    Ok(())
}

struct Header {
    delimiter: u8,
    /// The index of its last record.
    last: usize,
    names: Vec<String>,
}

/// Finds the header and the delimiter. The anchor column tells the header from a title, and the right
/// delimiter from the others.
fn find_header(head: &[u8], layout: &Layout, delimiter: Option<Delimiter>) -> Result<Header> {
    let first_rows = |delimiter| {
        let records = parser(delimiter).from_reader(head).into_byte_records().map_while(Result::ok);
        let fields = |record: csv::ByteRecord| {
            record.iter().map(|field| cell(&String::from_utf8_lossy(field)).to_string()).collect()
        };
        (delimiter, records.take(MAX_TITLE_LINES + header::MAX_EXTRA_ROWS).map(fields).collect())
    };
    let delimiters = delimiter.map_or(DELIMITERS.to_vec(), |given| vec![given.0]);
    let readings: Vec<(u8, Vec<Vec<String>>)> = delimiters.into_iter().map(first_rows).collect();
    let anchored = |row: &[String]| row.iter().any(|name| same_name(name, layout.anchor));
    let named = |row: &[String]| row.iter().filter(|name| !name.is_empty()).count();
    let candidates = readings.iter().flat_map(|(delimiter, rows)| {
        (0..rows.len().min(MAX_TITLE_LINES)).map(move |index| (*delimiter, rows, index))
    });
    let likeliest = candidates.min_by_key(|&(_, rows, index)| {
        if anchored(&rows[index]) {
            (false, index, usize::MAX - named(&rows[index]))
        } else {
            (true, usize::MAX - named(&rows[index]), index)
        }
    });
    let Some((delimiter, rows, index)) = likeliest else { refuse!("the file is empty") };
    let anchor = quoted(layout.anchor);
    match &rows[index][..] {
        row if anchored(row) => {
            let (names, last) = header::names(rows, index, layout.anchor);
            Ok(Header { delimiter, last, names })
        }
        [only] => refuse!(
            "there is no column {anchor} in the header {}; check the name, or set `delimiter` or `encoding`",
            quoted(only)
        ),
        row => refuse!("there is no column {anchor}; {}", suggestion(layout.anchor, row)),
    }
}

/// Makes a field a cell, and strips quotation marks that follow a space. The parser takes those as text,
/// though their writer meant them as syntax.
#[inline]
fn cell(field: &str) -> Cell<'_> {
    let quoted = field.strip_prefix(' ').and_then(|rest| rest.trim().strip_prefix('"')?.strip_suffix('"'));
    Cell::from_text(quoted.unwrap_or(field))
}

/// Returns the first bytes of the input, and the whole of it again.
fn peek<R: Read>(mut input: R, bytes: u64) -> io::Result<(Vec<u8>, impl Read + use<R>)> {
    let mut head = Vec::new();
    input.by_ref().take(bytes).read_to_end(&mut head)?;
    Ok((head.clone(), Cursor::new(head).chain(input)))
}

impl TryFrom<String> for Charset {
    type Error = &'static str;

    fn try_from(label: String) -> Result<Self, Self::Error> {
        let encoding = Encoding::for_label_no_replacement(label.as_bytes());
        encoding
            .map(Self)
            .ok_or("unknown encoding; some known ones are utf-8, utf-16le, gbk and windows-1252")
    }
}

impl TryFrom<String> for Delimiter {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.as_bytes() {
            b"tab" | b"\\t" => Ok(Self(b'\t')),
            &[byte] if !b"\"\r\n".contains(&byte) => Ok(Self(byte)),
            _ => Err("a delimiter is one ASCII character, such as \";\" or \"\\t\""),
        }
    }
}
