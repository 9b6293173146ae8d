//! The documents' sources, compressed.
//!
//! A hit costs the decompression of its block, so blocks are small. To compress well all the same,
//! the blocks of a *chapter* share an LZ4 dictionary, which is a sample of the chapter. A merge
//! copies a large chapter as it is if none of its documents is deleted.
//!
//! ```text
//! chapter = dictionary | blocks | each block's first document | each block's start
//! block   = the length of each source (varint) | the sources, as one LZ4 block
//! ```

use std::io;
use std::ops::Range;

use bytes::Bytes;
use lzzzz::lz4;
use serde::{Deserialize, Serialize};
use tantivy::DocId;

use super::column::{Column, ColumnWriter};
use super::file::Output;
use super::{LiveSegment, partition_point};
use crate::error::{Error, ErrorKind, Result};
use crate::platform::fault_point;
use crate::varint;

const BLOCK_BYTES: usize = 2 << 10;
/// Nested rows take no bytes.
const BLOCK_DOCS: usize = 128;
const CHAPTER_BYTES: usize = 8 << 20;
/// A smaller chapter is compressed anew with its neighbours.
const COPIED_CHAPTER_BYTES: usize = 512 << 10;
/// The dictionary has a sample for every so many bytes, up to a number.
const SAMPLE_BYTES: usize = 512;
const BYTES_PER_SAMPLE: usize = 8 << 10;
const MAX_SAMPLES: usize = 64;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ChapterPlaces {
    docs: Range<DocId>,
    bytes: Range<usize>,
    /// These count from the chapter's start, as its documents and blocks do.
    dictionary_end: usize,
    firsts: Range<usize>,
    starts: Range<usize>,
    blocks: usize,
}

pub(super) struct Sources(Vec<Chapter>);

/// Both columns go on to the end of the last block.
struct Chapter {
    places: ChapterPlaces,
    bytes: Bytes,
    firsts: Column<i64>,
    starts: Column<i64>,
}

impl Sources {
    pub fn open(file: &Bytes, chapters: Vec<ChapterPlaces>) -> Result<Sources> {
        let open = |places: ChapterPlaces| {
            let bytes = file.slice(places.bytes.clone());
            let firsts = Column::open(bytes.slice(places.firsts.clone()))?;
            let starts = Column::open(bytes.slice(places.starts.clone()))?;
            Ok(Chapter { places, bytes, firsts, starts })
        };
        chapters.into_iter().map(open).collect::<Result<_>>().map(Sources)
    }

    pub fn get(&self, doc: DocId) -> Result<Bytes> {
        let (chapter, block, place) = self.locate(doc);
        let (mut text, mut own) = (Vec::new(), 0..0);
        chapter.read(block, place + 1, &mut text, |range| own = range)?;
        Ok(Bytes::from(text).slice(own))
    }

    pub fn length(&self, doc: DocId) -> usize {
        let (chapter, block, place) = self.locate(doc);
        let mut lengths = &chapter.bytes[chapter.starts.at(block)..];
        (chapter.firsts.at(block)..=place).fold(0, |_, _| take_length(&mut lengths))
    }

    /// Its chapter, its block, and its place in the chapter.
    fn locate(&self, doc: DocId) -> (&Chapter, u32, usize) {
        let chapter = &self.0[self.0.partition_point(|it| it.places.docs.end <= doc)];
        let place = (doc - chapter.places.docs.start) as usize;
        let is_passed = |block| chapter.firsts.at(block as u32 + 1) <= place;
        (chapter, partition_point(0..chapter.places.blocks, is_passed) as u32, place)
    }
}

impl Chapter {
    /// Decompresses the documents of `block` that come before `end`, and tells where each is.
    fn read(
        &self,
        block: u32,
        end: usize,
        text: &mut Vec<u8>,
        mut found: impl FnMut(Range<usize>),
    ) -> Result<()> {
        let mut bytes = &self.bytes[self.starts.at(block)..self.starts.at(block + 1)];
        let mut wanted = 0;
        for place in self.firsts.at(block)..self.firsts.at(block + 1) {
            let length = take_length(&mut bytes);
            if place < end {
                found(wanted..wanted + length);
                wanted += length;
            }
        }
        text.resize(wanted, 0);
        let dictionary = &self.bytes[..self.places.dictionary_end];
        match lz4::decompress_partial_with_dict(bytes, text, wanted, dictionary) {
            Ok(length) if length == wanted => Ok(()),
            _ => Err(ErrorKind::Corruption.because("a block of sources is damaged")),
        }
    }
}

pub(super) struct SourceWriter<'a> {
    output: &'a mut Output,
    chapters: Vec<ChapterPlaces>,
    chapter_bytes: usize,
    /// Of the next chapter.
    text: Vec<u8>,
    lengths: Vec<u32>,
}

impl<'a> SourceWriter<'a> {
    pub fn new(output: &'a mut Output) -> SourceWriter<'a> {
        let chapter_bytes = if fault_point("short chapters") { 256 } else { CHAPTER_BYTES };
        let (chapters, text, lengths) = (Vec::new(), Vec::new(), Vec::new());
        SourceWriter { output, chapters, chapter_bytes, text, lengths }
    }

    pub fn push(&mut self, source: &[u8]) -> Result<()> {
        self.text.extend_from_slice(source);
        self.lengths.push(source.len() as u32);
        if self.text.len() < self.chapter_bytes { Ok(()) } else { self.close_chapter() }
    }

    pub fn push_live(&mut self, live: &LiveSegment) -> Result<()> {
        let least_copied = COPIED_CHAPTER_BYTES.min(self.chapter_bytes);
        for chapter in &live.segment.sources.0 {
            let is_intact = || !chapter.places.docs.clone().any(|doc| live.is_deleted(doc));
            if chapter.bytes.len() >= least_copied && is_intact() {
                self.copy(chapter)?;
                continue;
            }
            let (mut docs, mut text, mut ranges) = (chapter.places.docs.clone(), vec![], vec![]);
            for block in 0..chapter.places.blocks as u32 {
                chapter.read(block, usize::MAX, &mut text, |range| ranges.push(range))?;
                for (range, _) in
                    ranges.drain(..).zip(&mut docs).filter(|it| !live.is_deleted(it.1))
                {
                    self.push(&text[range])?;
                }
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<ChapterPlaces>> {
        self.close_chapter().map(|()| self.chapters)
    }

    fn next_docs(&self, count: usize) -> Range<DocId> {
        let first = self.chapters.last().map_or(0, |last| last.docs.end);
        first..first + count as DocId
    }

    fn copy(&mut self, chapter: &Chapter) -> Result<()> {
        self.close_chapter()?;
        let docs = self.next_docs(chapter.places.docs.len());
        let bytes = self.output.append(&chapter.bytes)?;
        self.chapters.push(ChapterPlaces { docs, bytes, ..chapter.places.clone() });
        Ok(())
    }

    fn close_chapter(&mut self) -> Result<()> {
        if self.lengths.is_empty() {
            return Ok(());
        }
        let dictionary = sample(&self.text);
        let origin = self.output.append(&dictionary)?.start;
        let mut primed = lz4::Compressor::with_dict(&dictionary[..]).map_err(failed)?;
        let mut compressor = lz4::Compressor::new().map_err(failed)?;

        let (mut firsts, mut starts, mut block) = (vec![0], vec![dictionary.len()], Vec::new());
        let (mut text, mut bytes) = (&self.text[..], 0);
        for (count, &length) in (1..).zip(&self.lengths) {
            varint::put(&mut block, length.into());
            bytes += length as usize;
            let docs = count - firsts[firsts.len() - 1];
            if bytes >= BLOCK_BYTES || docs == BLOCK_DOCS || count == self.lengths.len() {
                let own;
                (own, text) = text.split_at(std::mem::take(&mut bytes));
                // The first call makes it forget the block before.
                compressor.attach_dict(None);
                compressor.attach_dict(Some(&mut primed));
                compressor.next_to_vec(own, &mut block, lz4::ACC_LEVEL_DEFAULT).map_err(failed)?;
                starts.push(self.output.append(&block)?.end - origin);
                firsts.push(count);
                block.clear();
            }
        }

        let blocks = firsts.len() - 1;
        let mut write = |numbers: Vec<usize>| {
            let place = ColumnWriter::write_all(self.output, numbers.into_iter())?;
            Ok::<_, Error>(place.start - origin..place.end - origin)
        };
        let (firsts, starts) = (write(firsts)?, write(starts)?);
        self.chapters.push(ChapterPlaces {
            docs: self.next_docs(self.lengths.len()),
            bytes: origin..self.output.length(),
            dictionary_end: dictionary.len(),
            firsts,
            starts,
            blocks,
        });
        self.text.clear();
        self.lengths.clear();
        Ok(())
    }
}

#[inline]
fn take_length(block: &mut &[u8]) -> usize {
    varint::take(block).expect("it is under a checksum") as usize
}

fn sample(text: &[u8]) -> Vec<u8> {
    let stretches = text.chunks_exact(BYTES_PER_SAMPLE.max(text.len() / MAX_SAMPLES));
    stretches.map(|stretch| &stretch[..SAMPLE_BYTES]).collect::<Vec<_>>().concat()
}

fn failed(error: lzzzz::Error) -> io::Error {
    io::Error::other(error)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::segment::file::tests::written;

    #[test]
    fn sources_of_any_size_read_back_across_chapters() {
        let source = |n: usize| match n % 1000 {
            0..200 => String::new(),
            200 => format!("{n} is a long one. ").repeat(60_000),
            _ => format!(r#"{{"number": {n}, "square": {}}}"#, n * n),
        };
        let (file, chapters) = written(|output| {
            let mut writer = SourceWriter::new(output);
            (0..10_000).try_for_each(|n| writer.push(source(n).as_bytes()))?;
            writer.finish()
        });
        assert_eq!(chapters.len(), 2);
        let sources = Sources::open(&file, chapters).unwrap();
        for (doc, source) in (0..).zip((0..10_000).map(source)) {
            assert_eq!(
                (sources.length(doc), sources.get(doc).unwrap()),
                (source.len(), source.into())
            );
        }
    }
}
