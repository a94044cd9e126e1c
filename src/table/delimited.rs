//! CSV and its relatives, as people really save them.

use std::io::{self, Cursor, Read};
use std::path::Path;

use csv::{ByteRecord, ReaderBuilder, StringRecord};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;

use super::builder::Builder;
use super::{Cell, Format, Layout, MAX_ROW_BYTES, MAX_TITLE_LINES, same_name};
use crate::error::{Error, Result, refuse};
use crate::words::{count, quoted, suggestion};

/// The `encoding` setting: any label of the WHATWG Encoding Standard.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Charset(&'static Encoding);

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Delimiter(u8);

const DELIMITERS: [u8; 4] = *b",;\t|";
/// The start of a file that its encoding and its header are looked for in.
const HEAD_BYTES: u64 = 1 << 20;
const BUFFER: usize = 1 << 16;

pub(super) fn read(path: &Path, input: impl Read, layout: Layout, builder: &mut Builder) -> Result<()> {
    let unreadable = |cause| Error::unreadable(path, cause);
    let text = decode(input, layout.encoding);
    // The closing newline puts the reader one line past every record, the last one too.
    let (head, text) = peek(text.chain(&b"\n"[..])).map_err(unreadable)?;
    let header = find_header(&head, layout).map_err(|error| error.within(path.display()))?;

    // Each record gets a fresh allowance, so that a stray quotation mark cannot fill the memory.
    let allowance = (MAX_ROW_BYTES + BUFFER) as u64;
    let text = Newlines { input: text, after_return: false, ended: false }.take(allowance);
    let (mut reader, width) = (records(header.delimiter).from_reader(text), header.names.len());
    builder.header(header.names, Format::Text)?;
    let (mut raw, mut index) = (ByteRecord::new(), 0);
    while reader.read_byte_record(&mut raw).map_err(|cause| Error::unreadable(path, cause))? {
        let cut_off = reader.get_ref().limit() == 0;
        reader.get_mut().set_limit(allowance);
        index += 1;
        if index <= header.index + 1 {
            continue;
        }
        let inner_newlines = raw.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
        // Only inside quotation marks does the parser run past the closing newline.
        let unclosed = reader.get_ref().get_ref().ended;
        let line = reader.position().line() - inner_newlines - u64::from(!unclosed && !cut_off);
        let at_line =
            |complaint: &str| Error::own(complaint).within(format!("{}, line {line}", path.display()));
        if unclosed {
            return Err(at_line("a quotation mark opens here and never closes"));
        } else if cut_off || raw.as_slice().len() > MAX_ROW_BYTES {
            return Err(too_long_at(path, line));
        }
        let record = StringRecord::from_byte_record(raw).map_err(|_| {
            at_line("this is not UTF-8 text; name the file's `encoding`, such as \"gbk\" or \"windows-1252\"")
        })?;
        let holds_something = |cell: &str| !cell.trim().is_empty();
        if record.iter().any(holds_something) {
            if record.len() < width || record.iter().skip(width).any(holds_something) {
                return Err(at_line(&format!(
                    "this row has {}, and the header has {width}; look for a stray delimiter or quotation mark",
                    count(record.len(), "field")
                )));
            }
            record
                .iter()
                .take(width)
                .enumerate()
                .try_for_each(|(column, cell)| builder.push(column, Cell::from_text(tidy(cell))))?;
            builder.end_rows(std::iter::once(line as usize))?;
        }
        raw = record.into_byte_record();
    }
    // The parser takes the end of an allowance for the end of the file.
    if reader.get_ref().get_ref().ended { Ok(()) } else { Err(too_long_at(path, reader.position().line())) }
}

fn too_long_at(path: &Path, line: u64) -> Error {
    Error::own(format!(
        "{}, line {line}: this row is past the limit of {} MiB; look for a quotation mark that never closes",
        path.display(),
        MAX_ROW_BYTES >> 20
    ))
}

struct Header {
    delimiter: u8,
    /// How many records come before it.
    index: usize,
    names: Vec<String>,
}

/// The anchor column tells the header from a title, and the right delimiter from the others.
fn find_header(head: &[u8], layout: Layout) -> Result<Header> {
    let delimiters = layout.delimiter.map_or(DELIMITERS.to_vec(), |given| vec![given.0]);
    let mut candidates = Vec::new();
    for delimiter in delimiters {
        let lines = records(delimiter).from_reader(head).into_byte_records().take(MAX_TITLE_LINES);
        for (index, record) in lines.map_while(Result::ok).enumerate() {
            let names = record.iter().map(|name| tidy(&String::from_utf8_lossy(name)).to_owned()).collect();
            candidates.push(Header { delimiter, index, names });
        }
    }
    let anchored = |header: &Header| header.names.iter().any(|name| same_name(name, layout.anchor));
    let named = |header: &Header| header.names.iter().filter(|name| !name.is_empty()).count();
    let likeliest = candidates.into_iter().min_by_key(|header| match anchored(header) {
        true => (false, header.index, usize::MAX - named(header)),
        false => (true, usize::MAX - named(header), header.index),
    });
    match likeliest {
        Some(header) if anchored(&header) => Ok(header),
        Some(header) if header.names.len() > 1 => {
            refuse!(
                "there is no column {}; {}",
                quoted(layout.anchor),
                suggestion(layout.anchor, &header.names)
            )
        }
        Some(header) => refuse!(
            "there is no column {} in the header {}; check the name, or set `delimiter` or `encoding`",
            quoted(layout.anchor),
            quoted(&header.names[0])
        ),
        None => refuse!("the file is empty"),
    }
}

fn records(delimiter: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).buffer_capacity(BUFFER);
    builder
}

/// After a space, a quotation mark is text to the parser, though its writer meant it as syntax.
fn tidy(cell: &str) -> &str {
    let trimmed = cell.trim();
    match trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inside) if cell.starts_with(' ') => inside.trim(),
        _ => trimmed,
    }
}

fn decode(input: impl Read, given: Option<Charset>) -> impl Read {
    // UTF-8 passes through unrepaired, so that a bad byte is an error with a line.
    let transcoded = given.map(|charset| charset.0).filter(|&encoding| encoding != UTF_8);
    DecodeReaderBytesBuilder::new()
        .encoding(transcoded)
        .bom_override(true)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(input)
}

/// The start of the input, and the whole of it again.
fn peek<R: Read>(mut input: R) -> io::Result<(Vec<u8>, impl Read + use<R>)> {
    let mut head = Vec::new();
    input.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok((head.clone(), Cursor::new(head).chain(input)))
}

/// Turns CRLF and a bare CR into LF, the only ending that the parser counts lines by.
struct Newlines<R> {
    input: R,
    after_return: bool,
    ended: bool,
}

impl<R: Read> Read for Newlines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.input.read(buffer)?;
            self.ended = length == 0;
            if self.ended || !self.after_return && !buffer[..length].contains(&b'\r') {
                return Ok(length);
            }
            let mut kept = 0;
            for index in 0..length {
                let byte = buffer[index];
                buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += usize::from(!(self.after_return && byte == b'\n'));
                self.after_return = byte == b'\r';
            }
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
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
