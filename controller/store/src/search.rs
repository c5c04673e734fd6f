//! Finds runs by commit, pull request, project, author and result.

use crate::{
    columns::{json, parse},
    error::Result,
    ids::RunId,
    statement::Statement,
    store::Store,
};
use farm_model::Run;
use farm_report::{Report, overview::About};
use sqlx::{AnyConnection, query, query_scalar};

/// Git's own abbreviations are no shorter. A search takes a number with fewer digits for a pull request's.
pub const SHORTEST_COMMIT_ID: usize = 7;

#[derive(Default)]
pub struct RunSearch<'a> {
    /// Each of its words must match.
    pub text: &'a str,
    /// `running`, `stopped` or a verdict. Empty for any.
    pub result: &'a str,
}

/// Which way a page of runs goes, and the run at which it starts.
#[derive(Clone, Copy)]
pub enum Paging {
    DownFrom(RunId),
    UpFrom(RunId),
}

pub(crate) async fn add(db: &mut AnyConnection, id: RunId, run: &Run) -> Result<()> {
    let sources = run.subject.sources();
    let review = &run.review;
    let mut words = vec![run.title()];
    words.extend(sources.first().into_iter().chain(sources.last()).map(|source| source.revision()));
    let head = sources.last().and_then(|source| review.commits.get(&source.revision()));
    words.extend(head.map(|head| format!("{} {}", head.author, head.subject)));
    words.extend(review.pull_request.map(|number| format!("#{number}")));
    words.extend(review.opened_by.clone());
    let insert = query("INSERT INTO run_words (run_id, result, words, about) VALUES ($1, 'running', lower($2), $3)");
    insert.bind(id.0).bind(format!(" {}", spaced(&words))).bind(json(&About::of(run))?).execute(db).await?;
    Ok(())
}

pub(crate) async fn add_ending(
    db: &mut AnyConnection,
    id: RunId,
    summary: &str,
    report: Option<&Report>,
) -> Result<()> {
    let result = report.map_or("stopped".into(), |report| format!("{:?}", report.verdict).to_lowercase());
    let culprits = report.iter().flat_map(|report| &report.bisection).flat_map(|bisected| &bisected.steps);
    let mut words = vec![summary.to_owned()];
    words.extend(culprits.map(|culprit| format!("{} {} {}", culprit.id, culprit.author, culprit.subject)));
    let update = query("UPDATE run_words SET result = $2, words = words || lower($3) WHERE run_id = $1");
    update.bind(id.0).bind(result).bind(spaced(&words)).execute(db).await?;
    Ok(())
}

/// So that the `(#12)` of a merged commit's subject is a word too.
fn spaced(words: &[String]) -> String {
    words.join(" ").replace(['(', ')', '\0'], " ") + " "
}

/// What a run's words must contain for each word of a search.
fn wanted(text: &str) -> Vec<String> {
    let words = text.split([' ', ',', '(', ')']).filter(|word| !word.is_empty() && !word.eq_ignore_ascii_case("pr"));
    let as_stored = |word: &str| match word.trim_start_matches('#').parse::<u64>() {
        Ok(number) if word.starts_with('#') || word.len() < SHORTEST_COMMIT_ID => format!(" #{number} "),
        _ => word.trim_start_matches('@').to_owned(),
    };
    words.map(as_stored).collect()
}

impl Store {
    pub async fn about(&self, id: RunId) -> Result<About> {
        let select = query_scalar::<_, String>("SELECT about FROM run_words WHERE run_id = $1 AND about IS NOT NULL");
        select.bind(id.0).fetch_optional(&self.pool).await?.map_or(Ok(About::default()), |about| parse(&about))
    }

    /// In the order in which the paging goes.
    pub async fn find_runs(&self, search: &RunSearch<'_>, paging: Paging, limit: u32) -> Result<Vec<RunId>> {
        let (from, condition, order) = match paging {
            Paging::DownFrom(run) => (run, "run_id <= ", " ORDER BY run_id DESC LIMIT "),
            Paging::UpFrom(run) => (run, "run_id >= ", " ORDER BY run_id LIMIT "),
        };
        let mut select = Statement::new("SELECT run_id FROM run_words WHERE ").sql(condition).bind(from.0);
        if !search.result.is_empty() {
            select = select.sql(" AND result = ").searched(search.result);
        }
        let select = select.containing("words", wanted(search.text)).sql(order).bind(i64::from(limit));
        Ok(select.fetch::<(i64,)>(&self.pool).await?.into_iter().map(|(id,)| RunId(id)).collect())
    }
}
