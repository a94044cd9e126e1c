//! The records of delimited text, with their lines, and with their bytes and quotation marks checked.

use std::io::{self, Read};
use std::path::Path;

use csv::{ByteRecord, Reader, ReaderBuilder, StringRecord};
use verfed_core::{Error, Result};
use verfed_data::table::MAX_ROW_BYTES;

/// A reader of checked records, one at a time.
pub(super) struct Records<'a, R> {
    path: &'a Path,
    reader: Reader<io::Take<Input<R>>>,
    delimiter: u8,
    /// Whether a library has decoded the text, and so put U+FFFD for each bad byte.
    is_transcoded: bool,
    record: Option<StringRecord>,
}

pub(super) const BAD_BYTES: &str = "this is not valid text in UTF-8, or in the `encoding` that is set; set \
    `encoding` to the file's own, such as \"gbk\" or \"windows-1252\"";

const BUFFER: usize = 1 << 16;
/// The most input that one record may take, so that a stray quotation mark cannot fill the memory.
const MAX_INPUT_BYTES: u64 = (MAX_ROW_BYTES + BUFFER) as u64;

pub(super) fn parser(delimiter: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).buffer_capacity(BUFFER);
    builder
}

/// A reader that turns CRLF and a bare CR into LF, the only ending that the parser counts lines by, and keeps
/// the bytes of the latest record.
struct Input<R> {
    input: R,
    after_return: bool,
    ended: bool,
    kept: Vec<u8>,
    /// The start of the latest record in `kept`.
    start: usize,
}

impl<'a, R: Read> Records<'a, R> {
    /// Starts reading `text`, which must end in a newline.
    pub fn new(path: &'a Path, text: R, delimiter: u8, is_transcoded: bool) -> Self {
        let input = Input { input: text, after_return: false, ended: false, kept: Vec::new(), start: 0 };
        let reader = parser(delimiter).from_reader(input.take(MAX_INPUT_BYTES));
        Self { path, reader, delimiter, is_transcoded, record: None }
    }

    /// Reads the next record and its line. `width` is the header's, for a record that comes after it.
    pub fn next(&mut self, width: Option<usize>) -> Result<Option<(&StringRecord, usize)>> {
        let mut fields = self.record.take().map_or_else(ByteRecord::new, StringRecord::into_byte_record);
        let before = self.reader.position().clone();
        let found =
            self.reader.read_byte_record(&mut fields).map_err(|cause| Error::unreadable(self.path, cause))?;
        let length = (self.reader.position().byte() - before.byte()) as usize;
        let cut_off = self.reader.get_ref().limit() == 0;
        self.reader.get_mut().set_limit(MAX_INPUT_BYTES);
        let input = self.reader.get_mut().get_mut();
        let (ended, raw) = (input.ended, &input.kept[input.start..][..length]);
        input.start += length;
        let blank_lines = raw.iter().take_while(|&&byte| byte == b'\n').count();
        let (raw, line) = (&raw[blank_lines..], before.line() as usize + blank_lines);
        let error =
            |message: &str| Error::own(message).within(format!("{}, line {line}", self.path.display()));

        // Only inside quotation marks does the parser run past the last newline.
        match (found, ended) {
            (false, true) => return Ok(None),
            (true, true) => return Err(error("a quotation mark opens here and never closes")),
            _ if cut_off || raw.len() > MAX_ROW_BYTES => {
                return Err(error(&format!(
                    "this row is past the limit of {} MiB; look for a quotation mark that never closes",
                    MAX_ROW_BYTES >> 20
                )));
            }
            _ => {}
        }
        // Without quotation marks, a record is its fields and a byte after each.
        if let Some(width) = width.filter(|_| raw.len() != fields.as_slice().len() + fields.len()) {
            check_quotes(&raw[..raw.len() - 1], &mut fields, self.delimiter, width).map_err(error)?;
        }
        let is_intact =
            |record: &StringRecord| !(self.is_transcoded && record.as_slice().contains('\u{fffd}'));
        let record =
            StringRecord::from_byte_record(fields).ok().filter(is_intact).ok_or_else(|| error(BAD_BYTES))?;
        Ok(Some((self.record.insert(record), line)))
    }
}

/// Checks a record's quotation marks. The parser makes something of any of them, which can move a value into
/// another row.
fn check_quotes(
    raw: &[u8],
    fields: &mut ByteRecord,
    delimiter: u8,
    width: usize,
) -> Result<(), &'static str> {
    let split = |line| <[u8]>::split(line, move |&byte| byte == delimiter);
    let has_lines = raw.contains(&b'\n');
    if has_lines {
        let (mut lines, quoted) = (raw.split(|&byte| byte == b'\n'), split(fields.as_slice()).count() - 1);
        // A quoted address may have a line break and a comma or two.
        if quoted >= if delimiter == b'\t' { 1 } else { 4 } && lines.all(|line| split(line).count() == width)
        {
            return Err(
                "a lone quotation mark joins this line to the next ones, which are rows of their own; \
                remove it, or save the table as Parquet or xlsx",
            );
        }
    }
    if is_well_quoted(raw, fields, delimiter) {
        Ok(())
    } else if raw.windows(2).any(|pair| pair == b"\\\"") {
        Err("a quotation mark is escaped with a backslash here, and CSV doubles it; in Spark, write with \
            option(\"escape\", '\"'), or as Parquet")
    } else if delimiter == b'\t' && !has_lines {
        // Databases write tab-separated text without any quoting.
        *fields = split(raw).collect();
        Ok(())
    } else {
        Err("a field starts with a quotation mark, and has text after the closing one; quote the whole \
            field, and double each mark inside it")
    }
}

/// Tells whether each field that starts with a quotation mark ends with one, and doubles those inside it.
fn is_well_quoted(mut raw: &[u8], fields: &ByteRecord, delimiter: u8) -> bool {
    fields.iter().all(|field| {
        let is_quoted = raw.starts_with(b"\"");
        let marks = if is_quoted { 2 + field.iter().filter(|&&byte| byte == b'"').count() } else { 0 };
        let Some((written, rest)) = raw.split_at_checked(field.len() + marks) else { return false };
        raw = rest.get(1..).unwrap_or_default();
        rest.first().is_none_or(|&next| next == delimiter)
            && (!is_quoted || written.trim_ascii_end().ends_with(b"\""))
    })
}

impl<R: Read> Read for Input<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let mut length = self.input.read(buffer)?;
            self.ended = length == 0;
            if self.after_return || buffer[..length].contains(&b'\r') {
                for index in 0..std::mem::take(&mut length) {
                    let byte = buffer[index];
                    buffer[length] = if byte == b'\r' { b'\n' } else { byte };
                    length += usize::from(!(self.after_return && byte == b'\n'));
                    self.after_return = byte == b'\r';
                }
            }
            if self.ended || length > 0 {
                self.kept.drain(..std::mem::take(&mut self.start));
                self.kept.extend_from_slice(&buffer[..length]);
                return Ok(length);
            }
        }
    }
}
