//! The values of a batch of documents, as a [`super::reader::Reader`] gives them.

/// Values, and beside each the place in the batch of the document that has it. Places never fall.
#[derive(Default)]
pub(super) struct Words {
    pub entries: Vec<u32>,
    pub words: Vec<i64>,
    /// Whether an entry may come several times.
    pub is_multiple: bool,
}

impl Words {
    pub fn iter(&self) -> impl Iterator<Item = (usize, i64)> {
        self.entries.iter().zip(&self.words).map(|(&entry, &word)| (entry as usize, word))
    }

    /// The words of each of a batch's `count` entries.
    pub fn by_entry(&self, count: usize) -> impl Iterator<Item = &[i64]> {
        let mut end = 0;
        (0..count as u32).map(move |entry| {
            let start = end;
            while self.entries.get(end) == Some(&entry) {
                end += 1;
            }
            &self.words[start..end]
        })
    }

    pub fn drop_repeats(&mut self) {
        if !self.is_multiple {
            return;
        }
        let mut start = 0;
        for run in self.entries.chunk_by(|left, right| left == right) {
            self.words[start..start + run.len()].sort_unstable();
            start += run.len();
        }
        let mut kept = 0;
        for place in 0..self.entries.len() {
            let pair = (self.entries[place], self.words[place]);
            if kept == 0 || pair != (self.entries[kept - 1], self.words[kept - 1]) {
                (self.entries[kept], self.words[kept]) = pair;
                kept += 1;
            }
        }
        self.entries.truncate(kept);
        self.words.truncate(kept);
    }

    /// Gives `missing` to each of `count` entries that has no word.
    pub fn fill(&mut self, count: usize, missing: i64) {
        let mut filled = Words { is_multiple: self.is_multiple, ..Words::default() };
        for (entry, words) in (0..).zip(self.by_entry(count)) {
            filled.words.extend_from_slice(words);
            filled.words.extend(words.is_empty().then_some(missing));
            filled.entries.resize(filled.words.len(), entry);
        }
        *self = filled;
    }
}
