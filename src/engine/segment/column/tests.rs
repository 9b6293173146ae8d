//! A column of any shape and width agrees with a list of each document's values.

use std::fmt::Debug;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::engine::segment::file::tests::written;

/// Each zone has its own spread of values, and its own share of documents with one or several.
fn draw(random: &mut StdRng) -> Vec<Vec<u128>> {
    let mut docs = Vec::new();
    for length in [WINDOW_DOCS, WINDOW_DOCS, random.random_range(1..=WINDOW_DOCS)] {
        let spread = u128::MAX.checked_shr(random.random_range(0..=16) * 8).unwrap_or(0);
        let least = random.random_range(0..=u128::MAX - spread);
        let share = [0.0, 0.01, 0.7, 1.0][random.random_range(0..4)];
        let most = [1, 1, 3][random.random_range(0..3)];
        for _ in 0..length {
            let count = usize::from(random.random_bool(share)) * random.random_range(1..=most);
            docs.push((0..count).map(|_| least + random.random_range(0..=spread)).collect());
        }
    }
    docs
}

fn check<T: ColumnValue + Debug>(seed: u64, value: fn(u128) -> T) {
    let random = &mut StdRng::seed_from_u64(seed);
    let model: Vec<Vec<T>> =
        draw(random).into_iter().map(|own| own.into_iter().map(value).collect()).collect();
    let (max_doc, own) = (model.len() as DocId, |doc: DocId| &model[doc as usize]);
    let (file, (place, docs)) = written(|output| {
        let mut writer = ColumnWriter::new(output, max_doc);
        for doc in 0..max_doc {
            own(doc).iter().try_for_each(|&value| writer.push(doc, value))?;
        }
        writer.finish()
    });
    let column = Column::<T>::open(file.slice(place)).unwrap();

    assert_eq!(docs as usize, model.iter().filter(|own| !own.is_empty()).count());
    assert_eq!(Some(column.most_per_doc()), model.iter().map(Vec::len).max());
    assert!((0..max_doc).all(|doc| column.values_of(doc).eq(own(doc).iter().copied())));

    for count in [5, 3000] {
        let mut docs: Vec<DocId> = (0..count).map(|_| random.random_range(0..max_doc)).collect();
        docs.sort_unstable();
        let (mut entries, mut values) = (Vec::new(), Vec::new());
        column.read(&docs, &mut entries, &mut values);
        let pairs = |(entry, &doc)| own(doc).iter().map(move |&value| (entry, value));
        assert!(entries.into_iter().zip(values).eq((0..).zip(&docs).flat_map(pairs)));
    }

    let all = [model.concat(), vec![value(0), value(u128::MAX)]].concat();
    for window in Window::all(max_doc).flat_map(|window| [window; 8]) {
        let ends = [(); 2].map(|()| all[random.random_range(0..all.len())]);
        let range = ends[0].min(ends[1])..=ends[0].max(ends[1]);
        let mut asked = DocMask::existing(window, max_doc);
        asked.retain(|offset| offset / 64 != 3 && random.random_bool(0.8));
        let (mut found, mut expected) = (asked, asked);
        column.keep_within(window, range.clone(), &mut found);
        expected.retain(|offset| own(window.doc(offset)).iter().any(|it| range.contains(it)));
        assert_eq!(found, expected);

        expected = asked;
        expected.retain(|offset| !own(window.doc(offset)).is_empty());
        assert_eq!(column.present(window) & asked, expected);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn numbers_agree_with_the_model(seed: u64) {
        check(seed, |bits| bits as i64);
    }

    #[test]
    fn addresses_agree_with_the_model(seed: u64) {
        check(seed, Ipv6Addr::from_bits);
    }
}
