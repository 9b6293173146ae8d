//! The `highlight` of a search's body.

use std::num::NonZeroI32;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::search::query::{Loose, Query, one_or_many};

#[derive(Deserialize)]
#[serde(try_from = "Options")]
pub(crate) struct Highlight(Box<Options>);

/// For all fields, or for one.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Options {
    #[serde(deserialize_with = "one_or_many")]
    fields: Vec<IndexMap<String, Options, RandomState>>,
    #[serde(rename = "type")]
    kind: Option<Kind>,
    highlight_query: Option<Query>,
    require_field_match: Option<Loose<bool>>,
    matched_fields: Option<Vec<String>>,
    #[serde(alias = "max_analyzer_offset")]
    max_analyzed_offset: Option<Loose<NonZeroI32>>,

    pre_tags: Option<Vec<String>>,
    post_tags: Option<Vec<String>>,
    tags_schema: Option<TagsSchema>,
    encoder: Option<Encoder>,

    number_of_fragments: Option<Loose<i32>>,
    fragment_size: Option<Loose<i32>>,
    fragment_offset: Option<Loose<i32>>,
    no_match_size: Option<Loose<i32>>,
    order: Option<Order>,
    fragmenter: Option<Fragmenter>,
    boundary_scanner: Option<Scanner>,
    boundary_chars: Option<String>,
    boundary_max_scan: Option<Loose<i32>>,

    #[serde(rename = "boundary_scanner_locale")]
    _locale: IgnoredAny,
    #[serde(rename = "force_source")]
    _force_source: IgnoredAny,
    #[serde(rename = "phrase_limit")]
    _phrase_limit: IgnoredAny,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Unified,
    Plain,
    Fvh,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Scanner {
    Chars,
    Sentence,
    Word,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum TagsSchema {
    Default,
    Styled,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Encoder {
    Default,
    Html,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Order {
    None,
    Score,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Fragmenter {
    Simple,
    Span,
}

#[derive(Clone, Copy)]
pub(super) enum Tags<'a> {
    Emphasis,
    Styled,
    /// Neither list is empty.
    Custom(&'a [String], &'a [String]),
}

/// What holds for a field: its own options, or else the general ones, or else the defaults.
#[derive(Clone, Copy)]
pub(super) struct Settings<'a> {
    pub kind: Kind,
    pub query: Option<&'a Query>,
    pub require_field_match: bool,
    pub matched_fields: &'a [String],
    /// A negative one stands for the limit of the index.
    pub max_analyzed_offset: Option<i32>,
    pub tags: Tags<'a>,
    pub escapes_html: bool,
    /// `None` asks for whole values, however many.
    pub fragment_count: Option<usize>,
    pub fragment_size: usize,
    pub margin: usize,
    pub no_match_size: usize,
    pub by_score: bool,
    pub keeps_phrases_whole: bool,
    pub scanner: Option<Scanner>,
    pub boundary_chars: &'a str,
    pub boundary_max_scan: usize,
}

impl TryFrom<Options> for Highlight {
    type Error = &'static str;

    fn try_from(general: Options) -> Result<Highlight, Self::Error> {
        general.check()?;
        for own in general.fields.iter().flat_map(IndexMap::values) {
            own.check()?;
            if !own.fields.is_empty() {
                return Err("a highlighted field cannot have [fields] of its own");
            }
            let settings = own.over(&general);
            if settings.kind == Kind::Unified && settings.scanner == Some(Scanner::Chars) {
                return Err("the [boundary_scanner] [chars] needs the highlighter [fvh]");
            }
        }
        Ok(Highlight(Box::new(general)))
    }
}

impl Highlight {
    /// Names and patterns, in the order of the request.
    pub(super) fn fields(&self) -> impl Iterator<Item = (&str, Settings<'_>)> {
        self.0.fields.iter().flatten().map(|(pattern, own)| (pattern.as_str(), own.over(&self.0)))
    }
}

impl Options {
    fn check(&self) -> Result<(), &'static str> {
        if self.pre_tags.is_some() && self.post_tags.is_none() {
            return Err("pre_tags are set but post_tags are not set");
        }
        if [&self.pre_tags, &self.post_tags].into_iter().flatten().any(Vec::is_empty) {
            return Err("pre_tags or post_tags must not be empty");
        }
        if self.max_analyzed_offset.is_some_and(|offset| offset.0.get() < -1) {
            return Err("[max_analyzed_offset] must be a positive integer, or -1");
        }
        Ok(())
    }

    fn tags(&self) -> Option<Tags<'_>> {
        if let (Some(pre), Some(post)) = (&self.pre_tags, &self.post_tags) {
            return Some(Tags::Custom(pre, post));
        }
        self.tags_schema.map(|schema| match schema {
            TagsSchema::Default => Tags::Emphasis,
            TagsSchema::Styled => Tags::Styled,
        })
    }

    fn over<'a>(&'a self, general: &'a Options) -> Settings<'a> {
        // A negative number leaves an option unset.
        let size = |option: fn(&Options) -> Option<Loose<i32>>, default: usize| {
            let given = |options| usize::try_from(option(options)?.0).ok();
            given(self).or(given(general)).unwrap_or(default)
        };
        let require_field_match = self.require_field_match.or(general.require_field_match);
        let matched_fields = self.matched_fields.as_ref().or(general.matched_fields.as_ref());
        let max_analyzed_offset = self.max_analyzed_offset.or(general.max_analyzed_offset);
        let boundary_chars = self.boundary_chars.as_ref().or(general.boundary_chars.as_ref());
        Settings {
            kind: self.kind.or(general.kind).unwrap_or(Kind::Unified),
            query: self.highlight_query.as_ref().or(general.highlight_query.as_ref()),
            require_field_match: require_field_match.is_none_or(|it| it.0),
            matched_fields: matched_fields.map_or(&[], Vec::as_slice),
            max_analyzed_offset: max_analyzed_offset.map(|offset| offset.0.get()),
            tags: self.tags().or(general.tags()).unwrap_or(Tags::Emphasis),
            escapes_html: self.encoder.or(general.encoder) == Some(Encoder::Html),
            fragment_count: Some(size(|it| it.number_of_fragments, 5)).filter(|&count| count > 0),
            fragment_size: size(|it| it.fragment_size, 100),
            margin: size(|it| it.fragment_offset, 6),
            no_match_size: size(|it| it.no_match_size, 0),
            by_score: self.order.or(general.order) == Some(Order::Score),
            keeps_phrases_whole: self.fragmenter.or(general.fragmenter) != Some(Fragmenter::Simple),
            scanner: self.boundary_scanner.or(general.boundary_scanner),
            boundary_chars: boundary_chars.map_or(".,!? \t\n", String::as_str),
            boundary_max_scan: size(|it| it.boundary_max_scan, 20),
        }
    }
}
