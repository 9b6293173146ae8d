//! An instant to the nanosecond, and the two units in which fields store one.

use serde::{Deserialize, Serialize};

const NANOS_PER_MILLI: i64 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Resolution {
    Millis,
    Nanos,
}

impl Resolution {
    pub fn to_millis(self, stored: i64) -> i64 {
        self.moment(stored).millis
    }

    pub(super) fn moment(self, stored: i64) -> Moment {
        match self {
            Resolution::Millis => Moment::from_millis(stored),
            Resolution::Nanos => Moment {
                millis: stored.div_euclid(NANOS_PER_MILLI),
                nanos: stored.rem_euclid(NANOS_PER_MILLI) as i32,
            },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::mapping) struct Moment {
    /// Since 1970.
    pub millis: i64,
    /// Within that millisecond.
    pub nanos: i32,
}

impl Moment {
    pub fn from_millis(millis: i64) -> Moment {
        Moment { millis, nanos: 0 }
    }

    pub fn from_nanos(nanos: i128) -> Option<Moment> {
        let millis = nanos.div_euclid(NANOS_PER_MILLI.into());
        let nanos = (nanos - millis * i128::from(NANOS_PER_MILLI)) as i32;
        Some(Moment { millis: millis.try_into().ok()?, nanos })
    }

    /// The whole units since 1970.
    pub fn count(self, resolution: Resolution) -> i128 {
        match resolution {
            Resolution::Millis => self.millis.into(),
            Resolution::Nanos => {
                i128::from(self.millis) * i128::from(NANOS_PER_MILLI) + i128::from(self.nanos)
            }
        }
    }
}
