//! `ip_range`: a bucket for each listed range or block of addresses.

use std::net::Ipv6Addr;

use serde::Deserialize;

use super::numbering::{Label, Slots};
use super::{Divider, divide};
use crate::error::{Error, Result};
use crate::mapping::{parse_address, parse_address_block};
use crate::search::Loose;
use crate::search::aggregation::collector::{Batch, BoxedCollector, BucketNumber, Place, Router};
use crate::search::aggregation::key::Key;
use crate::search::aggregation::partial::PartialBuckets;
use crate::search::aggregation::reader::Reader;
use crate::search::aggregation::reporter::{Reporter, Reporters};
use crate::search::aggregation::source::{Domain, Schema, Source};
use crate::search::aggregation::{Aggregations, Kind, Outcome, Shape};
use crate::search::view::SegmentView;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct IpRange {
    #[serde(flatten)]
    source: Source,
    #[serde(default)]
    ranges: Vec<Block>,
    #[serde(default)]
    keyed: Loose<bool>,
}

/// It does not include `to`.
#[derive(Deserialize)]
#[serde(try_from = "Listed")]
struct Block {
    name: Option<String>,
    from: Option<Ipv6Addr>,
    to: Option<Ipv6Addr>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Listed {
    key: Option<String>,
    from: Option<String>,
    to: Option<String>,
    mask: Option<String>,
}

impl TryFrom<Listed> for Block {
    type Error = Error;

    fn try_from(Listed { key, from, to, mask }: Listed) -> Result<Block> {
        let Some(mask) = mask else {
            let read = |end: Option<String>| end.as_deref().map(parse_address).transpose();
            return Ok(Block { name: key, from: read(from)?, to: read(to)? });
        };
        let (first, last) = parse_address_block(&mask)?.into_inner();
        let from = Some(first).filter(|first| !first.is_unspecified());
        let to = last.to_bits().checked_add(1).map(Ipv6Addr::from_bits);
        Ok(Block { name: key.or(Some(mask)), from, to })
    }
}

impl Block {
    fn holds(&self, key: &Key) -> bool {
        matches!(*key, Key::Address(it) if self.from <= Some(it) && self.to.is_none_or(|to| it < to))
    }

    fn label(&self) -> Label {
        let [from, to] =
            [self.from, self.to].map(|end| end.map(|it| it.to_canonical().to_string()));
        let [start, end] = [&from, &to].map(|end| end.as_deref().unwrap_or("*"));
        let name = self.name.clone().unwrap_or_else(|| format!("{start}-{end}"));
        let ends = [("from", from), ("to", to)].into_iter();
        Label { name, details: ends.filter_map(|(key, end)| Some((key, end?.into()))).collect() }
    }
}

impl IpRange {
    /// In the order of the response.
    fn blocks(&self) -> Vec<&Block> {
        let mut blocks = Vec::from_iter(&self.ranges);
        blocks.sort_by_key(|block| (block.from, block.to.is_none(), block.to));
        blocks
    }
}

impl Kind for IpRange {
    fn shape(&self) -> Shape {
        Shape::Buckets
    }

    fn check(&self, name: &str, _children: &Aggregations) -> Result<()> {
        if self.ranges.is_empty() {
            return Err(Error::illegal_argument(format!("No [ranges] specified for [{name}]")));
        }
        Ok(())
    }

    fn collector<'a>(&'a self, place: Place<'a>) -> Result<BoxedCollector<'a>> {
        let reader = Reader::new(place.job, &self.source, &[Domain::Address])?;
        divide(ByBlock { reader, blocks: self.blocks() }, place)
    }

    fn reporter<'a>(&'a self, _: Schema<'a>, children: Reporters<'a>) -> Result<Reporter<'a>> {
        let labels: Vec<_> = self.blocks().into_iter().map(Block::label).collect();
        Reporter::new("ip_range", move |partial| {
            Slots::report(partial, &labels, self.keyed.0, &children).map(Outcome::Buckets)
        })
    }
}

struct ByBlock<'a> {
    reader: Reader<'a>,
    blocks: Vec<&'a Block>,
}

impl<'a> Divider<'a> for ByBlock<'a> {
    fn enter(&mut self, segment: &'a SegmentView) -> Result<()> {
        self.reader.enter(segment)
    }

    fn divide(&mut self, batch: Batch<'_>, router: &mut Router<'a>) -> Result<()> {
        self.reader.read(batch.docs)?;
        let slots = Slots(self.blocks.len());
        for (entry, words) in self.reader.words().by_entry(batch.docs.len()).enumerate() {
            router.budget.check()?;
            for (place, block) in self.blocks.iter().enumerate() {
                if words.iter().any(|&word| block.holds(&self.reader.key(word))) {
                    router.send(batch, entry, slots.number(batch.owners[entry], place)?)?;
                }
            }
        }
        Ok(())
    }

    fn finish(
        &mut self,
        owners: &[BucketNumber],
        router: &mut Router<'a>,
    ) -> Result<Vec<PartialBuckets>> {
        Slots(self.blocks.len()).finish(owners, router)
    }
}
