//! The `order` of a list of buckets: by count, by key, or by a figure from within each.

use std::cmp::Ordering;

use serde::Deserialize;
use serde_json::Value;

use super::key::Key;
use super::partial::{Partial, PartialBucket};
use super::path::Path;
use super::{Aggregations, Kind, Shape};
use crate::error::{Error, Result};

const MAX_CRITERIA: usize = 64;

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(super) enum Direction {
    #[default]
    Ascending,
    Descending,
}

impl TryFrom<String> for Direction {
    type Error = String;

    fn try_from(text: String) -> Result<Direction, String> {
        match text.to_ascii_lowercase().as_str() {
            "asc" => Ok(Direction::Ascending),
            "desc" => Ok(Direction::Descending),
            _ => Err(format!("Unknown order direction [{text}]")),
        }
    }
}

impl Direction {
    pub fn apply(self, ordering: Ordering) -> Ordering {
        if self == Direction::Ascending { ordering } else { ordering.reverse() }
    }

    /// What is not a number comes last in either direction.
    pub fn compare(self, left: f64, right: f64) -> Ordering {
        let numbers = left.partial_cmp(&right).map(|ordering| self.apply(ordering));
        numbers.unwrap_or_else(|| left.is_nan().cmp(&right.is_nan()))
    }
}

/// `{"path": "asc"}`, or a list of such.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Order(Vec<(String, Direction)>);

impl TryFrom<Value> for Order {
    type Error = String;

    fn try_from(value: Value) -> Result<Order, String> {
        let elements = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        let mut order = Vec::new();
        for element in elements {
            let members = element.as_object().filter(|members| !members.is_empty());
            for (path, direction) in members.ok_or("Must specify at least one field for [order]")? {
                let direction = Direction::deserialize(direction).map_err(|why| why.to_string())?;
                order.push((path.clone(), direction));
            }
        }
        if order.len() > MAX_CRITERIA {
            return Err(format!("an [order] has at most {MAX_CRITERIA} criteria"));
        }
        Ok(Order(order))
    }
}

/// An [`Order`] whose paths are resolved. Ties go by rising key.
pub(super) struct Ranking<'a> {
    criteria: Vec<(Criterion, Direction)>,
    figures: Vec<Figure<'a>>,
}

#[derive(PartialEq)]
enum Criterion {
    Count,
    Key,
    /// By its place in [`Ranking::figures`].
    Figure(usize),
}

struct Figure<'a> {
    /// The place of a child at each level.
    route: Vec<usize>,
    kind: &'a dyn Kind,
    name: Option<String>,
}

/// A bucket with all that it is ranked by.
pub(super) struct Candidate<T> {
    pub key: Key,
    pub doc_count: u64,
    pub figures: Vec<f64>,
    pub bucket: T,
}

impl Order {
    pub fn by_falling_count() -> Order {
        Order(vec![("_count".into(), Direction::Descending)])
    }

    pub fn by_key() -> Order {
        Order(vec![("_key".into(), Direction::Ascending)])
    }

    pub fn resolve<'a>(&self, children: &'a Aggregations) -> Result<Ranking<'a>> {
        let mut ranking = Ranking { criteria: Vec::new(), figures: Vec::new() };
        for (path, direction) in &self.0 {
            let criterion = match path.as_str() {
                "_count" => Criterion::Count,
                "_key" => Criterion::Key,
                _ => {
                    let invalid = || {
                        Error::illegal_argument(format!(
                            "Invalid aggregation order path [{path}]: it must lead through \
                             single-bucket aggregations to one number of a metric, or to a count"
                        ))
                    };
                    ranking.figures.push(Figure::find(path, children).ok_or_else(invalid)?);
                    Criterion::Figure(ranking.figures.len() - 1)
                }
            };
            ranking.criteria.push((criterion, *direction));
        }
        Ok(ranking)
    }
}

impl<'a> Figure<'a> {
    fn find(path: &str, mut level: &'a Aggregations) -> Option<Figure<'a>> {
        let Path(steps) = Path::parse(path, level).ok()?;
        let (mut route, mut kind) = (Vec::new(), None);
        for step in &steps {
            let named = level.members.iter().position(|member| member.heading.name == *step);
            let Some(place) = named else { break };
            let member = &level.members[place];
            if !matches!(member.kind.shape(), Shape::Metric | Shape::OneBucket) {
                return None;
            }
            route.push(place);
            (kind, level) = (Some(&*member.kind), &member.children);
        }
        let name = Some(steps[route.len()..].join(".")).filter(|name| !name.is_empty());
        let figure = Figure { route, kind: kind?, name };
        figure.measure(&Partial::Empty).map(|_| figure)
    }

    fn measure(&self, partial: &Partial) -> Option<f64> {
        if self.kind.shape() == Shape::Metric {
            return self.kind.measure(partial, self.name.as_deref());
        }
        let is_count = matches!(self.name.as_deref(), None | Some("doc_count" | "_count"));
        is_count.then(|| only_bucket(partial).map_or(0.0, |bucket| bucket.doc_count as f64))
    }

    fn within(&self, bucket: &PartialBucket) -> f64 {
        let mut found = bucket.children.get(self.route[0]);
        for &child in &self.route[1..] {
            found = found.and_then(only_bucket).and_then(|bucket| bucket.children.get(child));
        }
        self.measure(found.unwrap_or(&Partial::Empty)).unwrap_or(f64::NAN)
    }
}

fn only_bucket(partial: &Partial) -> Option<&PartialBucket> {
    if let Partial::Buckets(buckets) = partial { buckets.list.first() } else { None }
}

impl Ranking<'_> {
    pub fn is_by_key(&self) -> bool {
        self.criteria.first().is_none_or(|(criterion, _)| *criterion == Criterion::Key)
    }

    pub fn is_by_falling_count(&self) -> bool {
        self.criteria.first() == Some(&(Criterion::Count, Direction::Descending))
    }

    /// A bucket's figures while it is still on its shard. `preview` follows a route from it.
    pub fn figures(
        &self,
        preview: &mut dyn FnMut(&[usize]) -> Result<Partial>,
    ) -> Result<Vec<f64>> {
        let measure =
            |figure: &Figure<'_>| Ok(figure.measure(&preview(&figure.route)?).unwrap_or(f64::NAN));
        self.figures.iter().map(measure).collect()
    }

    /// Leaves the best `size`, in order.
    pub fn keep_best<T>(&self, candidates: &mut Vec<Candidate<T>>, size: usize) {
        let compare = |left: &Candidate<T>, right: &Candidate<T>| {
            let mut orderings =
                self.criteria.iter().map(|(criterion, direction)| match *criterion {
                    Criterion::Count => direction.apply(left.doc_count.cmp(&right.doc_count)),
                    Criterion::Key => direction.apply(left.key.cmp(&right.key)),
                    Criterion::Figure(at) => direction.compare(left.figures[at], right.figures[at]),
                });
            orderings.find(|it| it.is_ne()).unwrap_or_else(|| left.key.cmp(&right.key))
        };
        if size < candidates.len() {
            candidates.select_nth_unstable_by(size, compare);
            candidates.truncate(size);
        }
        candidates.sort_unstable_by(compare);
    }

    /// The best `size` of merged buckets, in order.
    pub fn best(&self, buckets: Vec<PartialBucket>, size: usize) -> Vec<PartialBucket> {
        let candidates = buckets.into_iter().map(|bucket| Candidate {
            key: bucket.key.clone(),
            doc_count: bucket.doc_count,
            figures: self.figures.iter().map(|figure| figure.within(&bucket)).collect(),
            bucket: Box::new(bucket),
        });
        let mut candidates = candidates.collect();
        self.keep_best(&mut candidates, size);
        candidates.into_iter().map(|candidate| *candidate.bucket).collect()
    }
}
