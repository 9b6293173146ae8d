//! Runs an analyzer on some text, on this node.

use std::collections::BTreeMap;
use std::sync::Arc;

use compact_str::CompactString;

use crate::action::{Access, Action, Context, Guard};
use crate::analysis::{Analyzer, Recipe, Stage, Tokens};
use crate::cluster::{IndexExpression, IndexState};
use crate::error::{Error, Result};
use crate::mapping::FieldType;
use crate::settings::IndexSettings;

pub(crate) struct Analyze {
    /// Its settings and mapping apply.
    pub index: Option<IndexExpression>,
    pub method: Method,
    /// The values of one field.
    pub texts: Vec<String>,
    pub explain: bool,
}

pub(crate) enum Method {
    Analyzer(String),
    Normalizer(String),
    Field(String),
    Recipe(Recipe),
}

pub(crate) struct Analysis {
    /// Unless the analyzer was put together from components, which are then the `steps`.
    pub analyzer_name: Option<String>,
    pub tokens: Vec<ShownToken>,
    /// Only if they were asked for.
    pub steps: Vec<Step>,
}

pub(crate) struct Step {
    pub name: String,
    pub output: StepOutput,
}

pub(crate) enum StepOutput {
    CharFilter(Vec<String>),
    Tokenizer(Vec<ShownToken>),
    Filter(Vec<ShownToken>),
}

/// Offsets count UTF-16 units, through all the texts.
pub(crate) struct ShownToken {
    pub text: CompactString,
    pub start_offset: usize,
    pub end_offset: usize,
    pub kind: &'static str,
    pub position: u64,
    pub length: u32,
    pub is_keyword: bool,
}

impl Action for Analyze {
    const NAME: &'static str = "indices:admin/analyze";
    const ACCESS: Access = Access::Read;
    type Response = Analysis;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        match &mut self.index {
            Some(index) => guard.indices(index),
            None => guard.about("cluster:admin/analyze").cluster().or_else(|_| guard.some_index()),
        }
    }

    async fn run(self, context: &Context) -> Result<Analysis> {
        let index = match &self.index {
            Some(expression) => Some(only_index(expression.resolve(&context.cluster.state())?)?),
            None => None,
        };
        let pool = context.pools.for_search(index.as_ref().map_or("", |index| &index.name));
        pool.try_run(move || self.analyze(index.as_deref())).await
    }
}

fn only_index(mut indices: Vec<Arc<IndexState>>) -> Result<Arc<IndexState>> {
    let only = indices.pop().filter(|_| indices.is_empty());
    only.ok_or_else(|| Error::illegal_argument("[_analyze] takes a single index"))
}

struct Chosen {
    analyzer: Arc<Analyzer>,
    name: Option<String>,
    position_gap: u64,
}

impl Analyze {
    fn analyze(&self, index: Option<&IndexState>) -> Result<Analysis> {
        let settings = index.map_or_else(Arc::default, |index| index.settings.clone());
        let Chosen { analyzer, name, position_gap } = self.choose(index, &settings)?;
        let shows_steps = self.explain && name.is_none();
        let mut analysis = Analysis { analyzer_name: name, tokens: Vec::new(), steps: Vec::new() };
        let mut start = TextStart { offset: 0, position: 0, limit: settings.max_analyzed_tokens };
        for text in &self.texts {
            let (mut stage_number, mut shown) = (0, Ok(()));
            let tokens = analyzer.explain(text, |name, stage| {
                if shows_steps && shown.is_ok() {
                    shown = start.show_stage(text, name, stage, stage_number, &mut analysis.steps);
                    stage_number += 1;
                }
            })?;
            shown?;
            start.show(text, &tokens, &mut analysis.tokens)?;
            start.offset += text.encode_utf16().count() + 1;
            start.position += u64::from(tokens.positions()) + position_gap;
        }
        Ok(analysis)
    }

    fn choose(&self, index: Option<&IndexState>, settings: &IndexSettings) -> Result<Chosen> {
        let catalog = settings.analysis();
        let named = |name: &str| {
            let analyzer = catalog.analyzer(name)?;
            // Elasticsearch gives the analyzers that need no definition their gap only in an index.
            let position_gap = if index.is_some() { analyzer.position_gap as u64 } else { 0 };
            let name = (!catalog.is_custom(name)).then(|| name.to_owned());
            Ok(Chosen { analyzer, name, position_gap })
        };
        let assembled = |analyzer, position_gap| Chosen { analyzer, name: None, position_gap };
        let index = || {
            index.ok_or_else(|| {
                Error::illegal_argument("analysis by a [field] or [normalizer] requires an index")
            })
        };
        match &self.method {
            Method::Analyzer(name) => named(name),
            Method::Normalizer(name) => {
                index().and(catalog.normalizer(name)).map(|it| assembled(it, 0))
            }
            Method::Recipe(recipe) => Ok(assembled(catalog.assemble(recipe.clone())?.into(), 100)),
            Method::Field(name) => {
                let Some(field) = index()?.mapping.field(name) else { return named("default") };
                match (field.field_type(), field.normalizer_name()) {
                    (_, Some(name)) => Ok(assembled(catalog.normalizer(name)?, 0)),
                    (FieldType::Keyword, _) => Ok(Chosen { position_gap: 0, ..named("keyword")? }),
                    (FieldType::Text | FieldType::Completion, _) => {
                        let chosen = named(field.index_analyzer_name())?;
                        let position_gap = field.position_gap(&chosen.analyzer).into();
                        Ok(Chosen { position_gap, ..chosen })
                    }
                    _ => Err(Error::illegal_argument(format!(
                        "Can't process field [{name}], Analysis requests are only supported on tokenized fields"
                    ))),
                }
            }
        }
    }
}

/// Where one of the texts starts among all of them.
struct TextStart {
    offset: usize,
    position: u64,
    /// Of the tokens in any one list.
    limit: usize,
}

impl TextStart {
    fn show_stage(
        &self,
        text: &str,
        name: &str,
        stage: Stage<'_>,
        number: usize,
        steps: &mut Vec<Step>,
    ) -> Result<()> {
        if number == steps.len() {
            let output = match stage {
                Stage::CharFilter(_) => StepOutput::CharFilter(Vec::new()),
                Stage::Tokenizer(_) => StepOutput::Tokenizer(Vec::new()),
                Stage::Filter(_) => StepOutput::Filter(Vec::new()),
            };
            steps.push(Step { name: name.to_owned(), output });
        }
        match (stage, &mut steps[number].output) {
            (Stage::CharFilter(filtered), StepOutput::CharFilter(texts)) => {
                texts.push(filtered.to_owned());
                Ok(())
            }
            (
                Stage::Tokenizer(tokens) | Stage::Filter(tokens),
                StepOutput::Tokenizer(shown) | StepOutput::Filter(shown),
            ) => self.show(text, tokens, shown),
            _ => unreachable!("every text passes the same stages"),
        }
    }

    fn show(&self, text: &str, tokens: &Tokens, shown: &mut Vec<ShownToken>) -> Result<()> {
        let (tokens, limit) = (tokens.as_slice(), self.limit);
        if shown.len() + tokens.len() > limit {
            return Err(Error::illegal_argument(format!(
                "The number of tokens produced by calling _analyze has exceeded the allowed maximum of [{limit}]. This limit can be set by changing the [index.analyze.max_token_count] index level setting."
            )));
        }
        let offsets = Utf16Offsets::new(
            text,
            tokens.iter().flat_map(|it| [it.offsets.start, it.offsets.end]),
        );
        shown.extend(tokens.iter().map(|token| ShownToken {
            text: token.text.clone(),
            start_offset: self.offset + offsets.of(token.offsets.start),
            end_offset: self.offset + offsets.of(token.offsets.end),
            kind: token.kind,
            position: self.position + u64::from(token.position),
            length: token.length,
            is_keyword: token.is_keyword,
        }));
        Ok(())
    }
}

/// Some of a text's byte offsets in UTF-16 units, found in one pass.
struct Utf16Offsets(BTreeMap<usize, usize>);

impl Utf16Offsets {
    fn new(text: &str, bytes: impl Iterator<Item = usize>) -> Utf16Offsets {
        let mut offsets = BTreeMap::from_iter(bytes.map(|byte| (byte, 0)));
        let (mut passed, mut units) = (0, 0);
        for (byte, offset) in &mut offsets {
            let end = text.floor_char_boundary(*byte);
            units += text[passed..end].encode_utf16().count();
            (passed, *offset) = (end, units);
        }
        Utf16Offsets(offsets)
    }

    fn of(&self, byte: usize) -> usize {
        self.0[&byte]
    }
}
