//! The words within a few edits of a given one.
//!
//! This is the usual table of edit distances, a row for each character read. Only cells close to
//! the diagonal can stay within the limit, so a row is five numbers and needs no preparation.

const MAX_EDITS: u8 = 2;
const BAND: usize = 2 * MAX_EDITS as usize + 1;
const TOO_FAR: u8 = MAX_EDITS + 1;

pub(super) struct Neighbourhood {
    word: Vec<u32>,
    edits: u8,
    /// So many characters at the start allow no edit.
    fixed: usize,
    /// Whether swapping two neighbours is one edit, and not two.
    transpositions: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Distances {
    /// How many characters were read.
    read: u32,
    last: u32,
    /// From those to each start of the word that is at most two shorter or longer.
    row: [u8; BAND],
    previous_row: [u8; BAND],
}

impl Neighbourhood {
    pub fn new(word: &str, edits: u8, fixed: usize, transpositions: bool) -> Neighbourhood {
        let word: Vec<u32> = word.chars().map(u32::from).collect();
        let (edits, fixed) = (edits.min(MAX_EDITS), fixed.min(word.len()));
        Neighbourhood { word, edits, fixed, transpositions }
    }

    pub fn start(&self) -> Distances {
        self.after_exactly(0)
    }

    /// Once the first `read` characters of the word have come as they are.
    fn after_exactly(&self, read: usize) -> Distances {
        let row = std::array::from_fn(|cell| match self.length_at(read, cell) {
            Some(length) if length >= read => (length - read) as u8,
            _ => TOO_FAR,
        });
        Distances { read: read as u32, last: 0, row, previous_row: [TOO_FAR; BAND] }
    }

    /// `None` if no continuation is near enough.
    pub fn next(&self, from: &Distances, char: u32) -> Option<Distances> {
        let read = from.read as usize + 1;
        if read <= self.fixed {
            return (self.word[read - 1] == char).then(|| self.after_exactly(read));
        }
        let mut row = [TOO_FAR; BAND];
        for cell in 0..BAND {
            let Some(length) = self.length_at(read, cell) else { continue };
            let mut distance = from.row.get(cell + 1).map_or(TOO_FAR, |inserted| inserted + 1);
            if let [.., wanted] = self.word[self.fixed..length] {
                distance = distance.min(from.row[cell] + u8::from(wanted != char));
            }
            if cell > 0 {
                distance = distance.min(row[cell - 1] + 1);
            }
            if self.transpositions && self.word[self.fixed..length].ends_with(&[char, from.last]) {
                distance = distance.min(from.previous_row[cell] + 1);
            }
            row[cell] = distance.min(TOO_FAR);
        }
        let next = Distances { read: read as u32, last: char, row, previous_row: from.row };
        row.iter().any(|&distance| distance <= self.edits).then_some(next)
    }

    pub fn contains(&self, distances: &Distances) -> bool {
        self.distance(distances) <= self.edits
    }

    /// The share of the shorter of the two words that needs no edit.
    pub fn similarity(&self, distances: &Distances) -> f32 {
        let shorter = self.word.len().min(distances.read as usize).max(1);
        1.0 - f32::from(self.distance(distances)) / shorter as f32
    }

    fn distance(&self, distances: &Distances) -> u8 {
        let read = distances.read as usize;
        let cell = (self.word.len() + usize::from(MAX_EDITS)).checked_sub(read);
        let distance = cell.and_then(|cell| distances.row.get(cell)).filter(|_| read >= self.fixed);
        distance.copied().unwrap_or(TOO_FAR)
    }

    /// The start of the word that a cell stands for.
    fn length_at(&self, read: usize, cell: usize) -> Option<usize> {
        let length = (read + cell).checked_sub(MAX_EDITS.into())?;
        (self.fixed..=self.word.len()).contains(&length).then_some(length)
    }
}
