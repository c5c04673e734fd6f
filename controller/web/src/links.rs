//! Where the names on a page lead.

use crate::{layout::outside, site::Site};
use farm_model::source::Merge;
use farm_store::{Benchmark, RunId, SHORTEST_COMMIT_ID};
use maud::{Markup, html};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Medium {
    Dashboard,
    /// It has no other pages to link to.
    File,
}

/// For the pages of one project.
#[derive(Clone, Copy)]
pub(crate) struct Links<'a> {
    pub site: &'a Site,
    pub project: &'a str,
    pub medium: Medium,
}

pub(crate) fn is_commit_id(text: &str) -> bool {
    (SHORTEST_COMMIT_ID..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Empty values are left out.
pub(crate) fn address(path: &str, query: &[(&str, &str)]) -> String {
    let given = query.iter().filter(|(_, value)| !value.is_empty());
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    if query.is_empty() { path.into() } else { format!("{path}?{query}") }
}

pub(crate) fn to_jobs(run: RunId, case: &str, words: &str) -> String {
    address(&format!("/runs/{run}/jobs"), &[("case", case), ("words", words)])
}

pub(crate) fn to_benchmark(Benchmark { project, case, name }: &Benchmark) -> String {
    address("/benchmark", &[("project", project), ("case", case), ("name", name)])
}

impl Links<'_> {
    /// To another page of the dashboard.
    pub fn inside(self, address: &str, text: Markup) -> Markup {
        html! { @if self.medium == Medium::Dashboard { a href=(address) { (text) } } @else { (text) } }
    }

    /// A commit leads to GitHub, or to its runs if the project is not there.
    pub fn revision(self, revision: &str) -> Markup {
        if let Some(Merge { onto, head }) = Merge::named(revision) {
            return html! { (self.revision(head)) " merged into " (self.revision(onto)) };
        } else if !is_commit_id(revision) {
            return html! { code { (revision) } };
        }
        let short = html! { code { (format!("{revision:.8}")) } };
        match self.site.upstream(self.project, &format!("commit/{revision}")) {
            Some(url) => outside(Some(&url), short),
            None => self.inside(&format!("/commits/{revision}"), short),
        }
    }

    pub fn pull_request(self, number: u64) -> Markup {
        let text = html! { "PR " (number) };
        match self.site.upstream(self.project, &format!("pull/{number}")) {
            Some(url) => outside(Some(&url), text),
            None => self.search(&format!("#{number}"), text),
        }
    }

    /// To the runs that these words find.
    pub fn search(self, words: &str, text: Markup) -> Markup {
        self.inside(&address("/", &[("q", words)]), text)
    }
}
