//! A file's content: what a reader sees, and what a power cut would leave.

use std::mem;

use crate::dice;
use crate::harness::trace;

const SECTOR: usize = 512;

#[derive(Default)]
pub struct File {
    pub visible: Vec<u8>,
    durable: Vec<u8>,
    /// Writes that are on their way from `visible` to `durable`, oldest first.
    unsynced: Vec<(usize, Vec<u8>)>,
    flipped_bits: Vec<usize>,
}

impl File {
    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        place(&mut self.visible, offset, bytes);
        self.unsynced.push((offset, bytes.to_vec()));
        self.flipped_bits.retain(|bit| !(offset..offset + bytes.len()).contains(&(bit / 8)));
    }

    pub fn sync(&mut self) {
        for (offset, bytes) in self.unsynced.drain(..) {
            place(&mut self.durable, offset, &bytes);
        }
    }

    /// Some sectors of the unsynced writes reach the disk. The rest never will, although they stay
    /// visible: after a failed fsync, Linux marks their pages clean.
    pub fn abandon_unsynced(&mut self) {
        let loss_odds = dice::pick(&[1, 2, 8, usize::MAX]);
        for (mut offset, bytes) in mem::take(&mut self.unsynced) {
            let (head, rest) = bytes.split_at(bytes.len().min(SECTOR - offset % SECTOR));
            for sector in [head].into_iter().chain(rest.chunks(SECTOR)) {
                if dice::one_in(loss_odds) {
                    self.spoil(offset, sector);
                } else {
                    place(&mut self.durable, offset, sector);
                }
                offset += sector.len();
            }
        }
    }

    fn spoil(&mut self, offset: usize, sector: &[u8]) {
        let (event, remains) = match dice::between(0..=5) {
            0 => ("disk: sector torn", sector[..dice::between(0..=sector.len())].to_vec()),
            1 => ("disk: sector zeroed", vec![0; sector.len()]),
            2 => ("disk: sector garbled", dice::garbage(sector.len())),
            _ => ("disk: sector lost", Vec::new()),
        };
        trace::count(event);
        place(&mut self.durable, offset, &remains);
    }

    pub fn lose_power(&mut self) {
        let synced_length = self.durable.len();
        self.abandon_unsynced();
        // The length is stored apart from the content, and may be behind it or ahead of it.
        if dice::one_in(2) {
            self.durable.resize(dice::between(synced_length..=self.visible.len()), 0);
        }
        self.visible = self.durable.clone();
    }

    pub fn damage(&mut self, bit: usize) {
        self.flipped_bits.push(bit);
        self.flip(bit);
    }

    pub fn repair(&mut self) {
        mem::take(&mut self.flipped_bits).into_iter().for_each(|bit| self.flip(bit));
    }

    fn flip(&mut self, bit: usize) {
        for content in [&mut self.visible, &mut self.durable] {
            if let Some(byte) = content.get_mut(bit / 8) {
                *byte ^= 1 << (bit % 8);
            }
        }
    }
}

fn place(content: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    if bytes.is_empty() {
        return;
    }
    if content.len() < offset {
        content.resize(offset, 0);
    }
    let (overwritten, appended) = bytes.split_at(bytes.len().min(content.len() - offset));
    content[offset..][..overwritten.len()].copy_from_slice(overwritten);
    content.extend_from_slice(appended);
}
