//! Sends documents in bulks, one at a time and in their order, and tells what became of each.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::mem::take;
use std::time::Duration;

use indicatif::ProgressBar;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::connection::Connection;
use super::{Arguments, Result};
use crate::command::{counted, printable};

const BULK_BYTES: usize = 5 << 20;
const BULK_ITEMS: usize = 5_000;
const MAX_ANSWER_BYTES: u64 = 256 << 20;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// For one answer, and for the pauses of one bulk together.
const PATIENCE: Duration = Duration::from_secs(600);

pub struct Loader<'a> {
    arguments: &'a Arguments,
    connection: Connection,
    bar: ProgressBar,
    pending: Vec<Item>,
    pending_bytes: usize,
    /// By index.
    loaded: BTreeMap<String, usize>,
    rejected: usize,
    /// Why the node could not be talked to.
    breakdown: Option<String>,
}

struct Item {
    line: usize,
    text: Vec<u8>,
}

#[derive(Default, Deserialize)]
struct Answer {
    #[serde(default)]
    items: Vec<BTreeMap<String, Outcome>>,
    error: Option<Problem>,
}

#[derive(Deserialize)]
struct Outcome {
    _index: String,
    _id: Option<String>,
    status: u16,
    error: Option<Problem>,
}

#[derive(Deserialize)]
struct Problem {
    reason: String,
    caused_by: Option<Box<Problem>>,
}

impl Answer {
    fn problem(&self, status: u16) -> String {
        self.error.as_ref().map_or(format!("status {status}"), Problem::describe)
    }
}

impl Problem {
    fn describe(&self) -> String {
        let chain = std::iter::successors(Some(self), |problem| problem.caused_by.as_deref());
        Vec::from_iter(chain.map(|problem| problem.reason.as_str())).join(": ")
    }
}

impl<'a> Loader<'a> {
    pub fn new(arguments: &'a Arguments, bar: ProgressBar) -> Result<Loader<'a>> {
        Ok(Loader {
            arguments,
            connection: Connection::new(&arguments.node, PATIENCE)?,
            bar,
            pending: Vec::new(),
            pending_bytes: 0,
            loaded: BTreeMap::new(),
            rejected: 0,
            breakdown: None,
        })
    }

    pub fn add_document(&mut self, line: usize, document: &[u8]) -> Result<()> {
        match self.arguments.action_for(document) {
            Ok(action) => return self.add(line, &[action.as_bytes(), document]),
            Err(why) => self.reject(line, &why),
        }
        Ok(())
    }

    /// `parts` are an action, and its document if it has one.
    pub fn add(&mut self, line: usize, parts: &[&[u8]]) -> Result<()> {
        let mut text = parts.join(&b'\n');
        text.push(b'\n');
        self.pending_bytes += text.len();
        self.pending.push(Item { line, text });
        if self.pending_bytes >= BULK_BYTES || self.pending.len() == BULK_ITEMS {
            self.flush();
        }
        self.breakdown.as_deref().map_or(Ok(()), |why| Err(why.into()))
    }

    pub fn reject(&mut self, line: usize, why: &str) {
        self.rejected += 1;
        self.tell(&format!("line {line}: {why}"));
    }

    /// Loads what was `read` before any failure, and makes it searchable.
    pub fn finish(mut self, read: Result<()>) -> Result<()> {
        self.flush();
        self.bar.finish_and_clear();
        for (index, count) in &self.loaded {
            writeln!(
                io::stdout(),
                "loaded {} into [{}]",
                counted(*count, "document", "documents"),
                printable(index)
            )?;
        }
        if let Some(why) = self.breakdown {
            return Err(why.into());
        }
        for index in self.loaded.keys() {
            match self.post(index, "_refresh", &[])? {
                // Who may only write has to wait for the next refresh.
                (200 | 403, _) => {}
                (status, answer) => {
                    return Err(
                        format!("[{index}] is not refreshed: {}", answer.problem(status)).into()
                    );
                }
            }
        }
        read?;
        match self.rejected {
            0 if self.loaded.is_empty() => Ok(writeln!(io::stdout(), "the file has no documents")?),
            0 => Ok(()),
            count => {
                Err(format!("{} rejected", counted(count, "document was", "documents were")).into())
            }
        }
    }

    fn flush(&mut self) {
        let items = take(&mut self.pending);
        self.pending_bytes = 0;
        if let Some(first) = items.first()
            && let Err(error) = self.deliver(items.iter().collect())
        {
            self.breakdown = Some(format!(
                "{error}; the documents from line {} on may not be loaded",
                first.line
            ));
        }
        self.bar.set_message(format!(
            "{} loaded, {} rejected",
            self.loaded.values().sum::<usize>(),
            self.rejected
        ));
    }

    fn deliver(&mut self, mut items: Vec<&Item>) -> Result<()> {
        let (mut pause, mut waited) = (FIRST_PAUSE, Duration::ZERO);
        loop {
            let body = Vec::from_iter(items.iter().map(|item| &item.text[..])).concat();
            let (status, answer) = self.post(&self.arguments.index, "_bulk", &body)?;
            let (mut why, outcomes) = (answer.problem(status), answer.items);
            match (status, &items[..]) {
                (200, _) if outcomes.len() == items.len() => {
                    let mut each = outcomes.iter().flat_map(BTreeMap::values);
                    let doubt = each.find(|it| it.status == 503).and_then(|it| it.error.as_ref());
                    let (doubt, reason) =
                        (doubt.map(Problem::describe), self.sort_out(&mut items, outcomes));
                    // Such a write may have happened, and the next would fare no better.
                    doubt.map_or(Ok(()), Err)?;
                    let Some(reason) = reason else { return Ok(()) };
                    why = reason;
                }
                (429, _) => {}
                (400 | 413, [item]) => {
                    self.reject(item.line, &why);
                    return Ok(());
                }
                // One bad action refuses a whole bulk, before anything is written.
                (400 | 413, _) => {
                    return items
                        .chunks(items.len().div_ceil(2))
                        .try_for_each(|half| self.deliver(half.to_vec()));
                }
                _ => return Err(format!("the node did not take a bulk: {why}").into()),
            }
            if waited >= PATIENCE {
                return Err(format!("the node stays busy: {why}").into());
            }
            if pause == LONGEST_PAUSE {
                self.tell(&format!("waiting for the node: {why}"));
            }
            std::thread::sleep(pause);
            (waited, pause) = (waited + pause, (2 * pause).min(LONGEST_PAUSE));
        }
    }

    /// Keeps the items that have to be sent again, and says why if there are any.
    fn sort_out(
        &mut self,
        items: &mut Vec<&Item>,
        outcomes: Vec<BTreeMap<String, Outcome>>,
    ) -> Option<String> {
        let (mut put_off, mut why) = (BTreeSet::new(), None);
        for (item, outcome) in
            take(items).into_iter().zip(outcomes.into_iter().flat_map(BTreeMap::into_values))
        {
            let (document, problem) =
                ((outcome._index, outcome._id), outcome.error.map(|it| it.describe()));
            // What overtook an earlier change of its document has to follow that once more.
            if matches!(outcome.status, 429 | 503) || put_off.contains(&document) {
                why = why.or(problem).or_else(|| Some("status 429".to_owned()));
                put_off.extend(document.1.is_some().then_some(document));
                items.push(item);
            } else if let Some(problem) = problem {
                self.reject(item.line, &problem);
            } else {
                *self.loaded.entry(document.0).or_default() += 1;
            }
        }
        why
    }

    fn post(&self, index: &str, api: &str, body: &[u8]) -> Result<(u16, Answer)> {
        let path = format!("/{}/{api}", utf8_percent_encode(index, NON_ALPHANUMERIC));
        let response = (self.connection.post(&path).content_type("application/x-ndjson"))
            .send(body)
            .map_err(|error| format!("no answer from the node at --url: {error}"))?;
        let status = response.status().as_u16();
        let body = response.into_body().into_with_config().limit(MAX_ANSWER_BYTES).read_to_vec()?;
        match serde_json::from_slice(&body) {
            // No document is to blame, as when the port wants TLS.
            Err(_) if status == 400 => {
                let text = String::from_utf8_lossy(&body);
                Err(format!("--url answers: {:.200}", text.trim()).into())
            }
            // A proxy's other refusals are not JSON either, and their status says enough.
            answer => Ok((status, answer.unwrap_or_default())),
        }
    }

    pub fn tell(&self, message: &str) {
        // Whoever has closed stderr still learns of a failure from the exit status.
        self.bar.suspend(|| writeln!(io::stderr(), "{}", printable(message)).ok());
    }
}
