//! `_analyze`.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::action::fields::{Analysis, Analyze, Method, ShownToken, Step, StepOutput};
use crate::analysis::Recipe;
use crate::cluster::IndexExpression;
use crate::error::{Error, Result};
use crate::rest::{Call, Reply};
use crate::search::Loose;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Body {
    /// One, or a list.
    text: Value,
    analyzer: Option<String>,
    normalizer: Option<String>,
    field: Option<String>,
    char_filter: Vec<Value>,
    tokenizer: Option<Value>,
    filter: Vec<Value>,
    explain: Option<Loose<bool>>,
    /// Which details of a token an explanation shows. All, if there are none.
    attributes: Vec<String>,
}

pub(super) async fn analyze(mut call: Call) -> Result<Reply> {
    let mut body: Body = call.required_json()?;
    let index = call.path("index").map(str::to_owned).or(call.params.text("index"));
    let index = index.map(|name| IndexExpression::named(&name));
    let explain = body.explain.take().is_some_and(|Loose(explain)| explain);
    let (texts, method) = (body.texts()?, body.method()?);
    let analysis = call.run(Analyze { index, method, texts, explain }).await?;
    Ok(Reply::json(&match explain {
        true => json!({"detail": detail_json(analysis, &body.attributes)}),
        false => json!({"tokens": Value::from_iter(analysis.tokens.iter().map(token_json))}),
    }))
}

impl Body {
    fn texts(&mut self) -> Result<Vec<String>> {
        let texts = match self.text.take() {
            Value::Array(texts) => texts,
            Value::Null => Vec::new(),
            only => vec![only],
        };
        if texts.is_empty() {
            return Err(Error::validation("text is missing"));
        }
        let text = |value: Value| match value {
            Value::String(text) => Ok(text),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            _ => Err(Error::illegal_argument("[text] must be a string or a list of strings")),
        };
        texts.into_iter().map(text).collect()
    }

    fn method(&mut self) -> Result<Method> {
        let recipe = Recipe {
            char_filters: std::mem::take(&mut self.char_filter),
            tokenizer: self.tokenizer.take(),
            filters: std::mem::take(&mut self.filter),
        };
        let has_components =
            recipe.tokenizer.is_some() || recipe.char_filters.len() + recipe.filters.len() > 0;
        let problem = match (self.analyzer.take(), self.normalizer.take(), self.field.take()) {
            (None, None, None) if has_components => return Ok(Method::Recipe(recipe)),
            _ if has_components => {
                "cannot define extra components on a named analyzer, normalizer or field"
            }
            (Some(_), Some(_), _) => "tokenizer/analyze should be null if normalizer is specified",
            (Some(name), ..) => return Ok(Method::Analyzer(name)),
            (_, Some(name), _) => return Ok(Method::Normalizer(name)),
            (.., Some(name)) => return Ok(Method::Field(name)),
            _ => return Ok(Method::Analyzer("default".to_owned())),
        };
        Err(Error::validation(problem))
    }
}

fn detail_json(analysis: Analysis, attributes: &[String]) -> Value {
    let list = |name: &str, tokens: &[ShownToken]| {
        let tokens = tokens.iter().map(|token| explained_token_json(token, attributes));
        json!({"name": name, "tokens": Value::from_iter(tokens)})
    };
    if let Some(name) = &analysis.analyzer_name {
        return json!({"custom_analyzer": false, "analyzer": list(name, &analysis.tokens)});
    }
    let (mut char_filters, mut tokenizer, mut filters) = (Vec::new(), Value::Null, Vec::new());
    for Step { name, output } in analysis.steps {
        match output {
            StepOutput::CharFilter(texts) => {
                char_filters.push(json!({"name": name, "filtered_text": texts}));
            }
            StepOutput::Tokenizer(tokens) => tokenizer = list(&name, &tokens),
            StepOutput::Filter(tokens) => filters.push(list(&name, &tokens)),
        }
    }
    json!({
        "custom_analyzer": true,
        "charfilters": char_filters,
        "tokenizer": tokenizer,
        "tokenfilters": filters,
    })
}

fn token_json(token: &ShownToken) -> Value {
    let mut json = json!({
        "token": token.text,
        "start_offset": token.start_offset,
        "end_offset": token.end_offset,
        "type": token.kind,
        "position": token.position,
    });
    if token.length > 1 {
        json["positionLength"] = token.length.into();
    }
    json
}

fn explained_token_json(token: &ShownToken, attributes: &[String]) -> Value {
    let bytes = Vec::from_iter(token.text.bytes().map(|byte| format!("{byte:x}")));
    let mut json = token_json(token);
    for (name, value) in [
        ("bytes", format!("[{}]", bytes.join(" ")).into()),
        ("keyword", token.is_keyword.into()),
        ("positionLength", token.length.into()),
        ("termFrequency", json!(1)),
    ] {
        if attributes.is_empty() || attributes.iter().any(|it| it.eq_ignore_ascii_case(name)) {
            json[name] = value;
        }
    }
    json
}
