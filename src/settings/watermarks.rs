//! How full a disk may get.

use serde::{Deserialize, Serialize};

use super::Texts;
use super::units::parse_bytes;
use crate::error::{Error, Result};
use crate::platform::DiskSpace;

const PREFIX: &str = "cluster.routing.allocation.disk.watermark";
const WHOLE: u64 = 1_000_000;

/// The highest watermark that a disk has passed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Fullness {
    #[default]
    Roomy,
    /// Its node takes no more copies, except the empty primaries of new indices.
    Low,
    /// Its node takes none, and gives copies away.
    High,
    /// The indices with a copy on it take only deletes.
    Flooded,
}

impl Fullness {
    /// Of its watermark.
    pub fn setting(self) -> String {
        let name = match self {
            Fullness::Roomy | Fullness::Low => "low",
            Fullness::High => "high",
            Fullness::Flooded => "flood_stage",
        };
        format!("{PREFIX}.{name}")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Watermarks {
    pub(super) are_enabled: bool,
    pub(super) low: Watermark,
    pub(super) high: Watermark,
    pub(super) flood: Watermark,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Watermark {
    /// The room that has to be left, in millionths of the disk,
    share: Option<u64>,
    /// or else in bytes.
    bytes: u64,
    /// Caps what a share comes to, which on a large disk is more than anybody needs.
    headroom: Option<u64>,
}

impl Watermark {
    pub fn set(&mut self, text: &str) -> Result<()> {
        let used = match text.trim().strip_suffix('%') {
            Some(percent) => percent.parse().map(|percent: f64| percent / 100.0),
            None => text.trim().parse(),
        };
        (self.share, self.bytes) = match (used, parse_bytes(text)) {
            (Ok(used @ 0.0..=1.0), _) => (Some(((1.0 - used) * WHOLE as f64).round() as u64), 0),
            (_, Ok(bytes)) => (None, bytes),
            _ => {
                return Err(Error::illegal_argument(
                    "write how much may be used, as 90% or 0.9, or how much must be free, as 20gb",
                ));
            }
        };
        Ok(())
    }

    pub fn set_headroom(&mut self, text: &str) -> Result<()> {
        self.headroom = (text != "-1").then(|| parse_bytes(text)).transpose()?;
        Ok(())
    }

    fn is_passed(&self, space: DiskSpace) -> bool {
        let needed = self.share.map_or(self.bytes, |share| {
            let bytes = u128::from(space.usable()) * u128::from(share) / u128::from(WHOLE);
            (bytes as u64).min(self.headroom.unwrap_or(u64::MAX))
        });
        space.available < needed
    }
}

impl Watermarks {
    /// A flood ends only below the high watermark, or the first writes would begin the next.
    pub fn judge(&self, space: DiskSpace, before: Fullness) -> Fullness {
        let marks = [
            (Fullness::Flooded, &self.flood),
            (Fullness::High, &self.high),
            (Fullness::Low, &self.low),
        ];
        match marks.into_iter().find(|(_, mark)| self.are_enabled && mark.is_passed(space)) {
            Some((Fullness::High, _)) => before.max(Fullness::High),
            Some((fullness, _)) => fullness,
            None => Fullness::Roomy,
        }
    }

    /// For when all settings have been read.
    pub(super) fn finish(&mut self, given: &Texts) -> Result<()> {
        let mut marks = [
            (Fullness::Low, &mut self.low),
            (Fullness::High, &mut self.high),
            (Fullness::Flooded, &mut self.flood),
        ]
        .map(|(fullness, mark)| (fullness.setting(), mark));
        for (name, mark) in &mut marks {
            // The default headroom goes with the default share.
            if given.contains_key(name) && !given.contains_key(&format!("{name}.max_headroom")) {
                mark.headroom = None;
            }
        }
        for [(earlier_name, earlier), (later_name, later)] in marks.array_windows() {
            let are_alike = earlier.share.is_some() == later.share.is_some();
            if are_alike && (earlier.share, earlier.bytes) < (later.share, later.bytes) {
                return Err(Error::illegal_argument(format!(
                    "a disk that fills must not pass [{later_name}] before [{earlier_name}]"
                )));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Fullness::*;
    use super::*;
    use crate::settings::{ClusterSettings, Layers};

    fn with(settings: &[(&str, &str)]) -> Result<Watermarks> {
        let persistent =
            settings.iter().map(|(name, text)| (format!("{PREFIX}.{name}"), text.to_string()));
        let given = Layers { persistent: persistent.collect(), transient: Texts::new() };
        Ok(ClusterSettings::try_from(given)?.watermarks)
    }

    fn gigabytes(available: u64, total: u64) -> DiskSpace {
        DiskSpace { total: total << 30, free: available << 30, available: available << 30 }
    }

    #[test]
    fn a_flood_ends_below_the_high_watermark() {
        let (marks, mut fullness) = (with(&[]).unwrap(), Roomy);
        let stages = [15, 14, 9, 4, 9, 10, 9, 50].map(|available| {
            fullness = marks.judge(gigabytes(available, 100), fullness);
            fullness
        });
        assert_eq!(stages, [Roomy, Low, High, Flooded, Flooded, Low, High, Roomy]);
    }

    #[test]
    fn a_large_disk_may_get_fuller_unless_a_share_is_given() {
        let space = gigabytes(180, 10_000);
        assert_eq!(with(&[]).unwrap().judge(space, Roomy), Low);
        assert_eq!(with(&[("flood_stage", "0.95")]).unwrap().judge(space, Roomy), Flooded);
        assert_eq!(with(&[("high", "181gb")]).unwrap().judge(space, Roomy), High);
    }

    #[test]
    fn watermarks_out_of_range_or_order_are_refused() {
        for (name, text) in
            [("low", "101%"), ("low", "85"), ("low", "nan"), ("low", "91%"), ("flood_stage", "0.5")]
        {
            let refusal = with(&[(name, text)]).unwrap_err();
            assert!(refusal.reason().contains(&format!("watermark.{name}]")), "{refusal}");
        }
        assert!(with(&[("low", "1gb"), ("high", "2gb")]).is_err());
    }
}
