//! A file as UTF-8, with a count of its lines and a bound on what one document may take of it.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::rc::Rc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use indicatif::ProgressBar;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const START_BYTES: u64 = 64 << 10;
/// No node takes a larger request.
const MAX_DOCUMENT_BYTES: usize = 100 << 20;

type Source = Box<dyn Read>;

/// Always ends in a line break. A read returns one line at most, so that no buffer above it gets
/// ahead of its [`Place`].
pub struct Text {
    input: BufReader<io::Chain<Cursor<Vec<u8>>, Source>>,
    pub place: Rc<Place>,
}

#[derive(Default)]
pub struct Place {
    /// Of the last byte that was read.
    line: Cell<usize>,
    is_inside_a_line: Cell<bool>,
    document_bytes: Cell<usize>,
    /// Whether a read has found nothing left.
    pub has_ended: Cell<bool>,
}

impl Text {
    pub fn open(file: &File, bar: &ProgressBar) -> io::Result<Text> {
        let mut raw = BufReader::new(bar.wrap_read(file.try_clone()?));
        let bytes: Source = match raw.fill_buf()?.starts_with(&GZIP_MAGIC) {
            true => Box::new(MultiGzDecoder::new(raw)),
            false => Box::new(raw),
        };
        // UTF-8 passes as it is, so that a bad byte rejects its document and is not replaced.
        let mut text: Source = Box::new(
            DecodeReaderBytesBuilder::new()
                .utf8_passthru(true)
                .strip_bom(true)
                .build(bytes)
                .chain(&b"\n"[..]),
        );
        let mut start = Vec::new();
        text.by_ref().take(START_BYTES).read_to_end(&mut start)?;
        Ok(Text { input: BufReader::new(Cursor::new(start).chain(text)), place: Rc::default() })
    }

    pub fn reopen(mut file: &File, bar: &ProgressBar) -> io::Result<Text> {
        file.rewind()?;
        bar.reset();
        Text::open(file, bar)
    }

    pub fn start(&self) -> &[u8] {
        self.input.get_ref().get_ref().0.get_ref()
    }
}

impl Read for Text {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Place { line, is_inside_a_line, document_bytes, has_ended } = &*self.place;
        let failure =
            |why: &str| io::Error::other(format!("cannot read on from line {}: {why}", line.get()));
        if document_bytes.get() > MAX_DOCUMENT_BYTES {
            return Err(failure("a document is larger than 100mb, or a quote is not closed"));
        }
        let ahead = self.input.fill_buf().map_err(|error| failure(&error.to_string()))?;
        has_ended.set(ahead.is_empty());
        let ahead = &ahead[..ahead.len().min(buffer.len())];
        let length = memchr::memchr(b'\n', ahead).map_or(ahead.len(), |end| end + 1);
        buffer[..length].copy_from_slice(&ahead[..length]);
        self.input.consume(length);
        if let Some(&last) = buffer[..length].last()
            && !is_inside_a_line.replace(last != b'\n')
        {
            line.update(|line| line + 1);
        }
        document_bytes.update(|bytes| bytes + length);
        Ok(length)
    }
}

impl Place {
    /// Ends the document that was just read, and returns the line on which its `content` began.
    pub fn end_document(&self, content: &[u8]) -> usize {
        self.document_bytes.set(0);
        self.line.get().saturating_sub(memchr::memchr_iter(b'\n', content).count()).max(1)
    }
}
