//! What the bot wrote to GitHub, or in shadow mode would have written.

use super::{
    Farm, Shown,
    layout::{Mood, Page, marked, outside, time},
    runs::From,
};
use axum::extract::{Query, State};
use farm_store::Delivery;
use maud::html;

const PAGE: usize = 30;

pub(super) async fn page(State(farm): Farm, Query(From { from }): Query<From>) -> Shown {
    let letters = farm.store.letters(from.unwrap_or(i64::MAX), PAGE as u32 + 1).await?;
    let body = html! {
        @if letters.is_empty() { p { "Nothing has been written to GitHub, or would have been." } }
        @for row in letters.iter().take(PAGE) {
            details {
                summary {
                    @match row.delivery {
                        Delivery::Posted => (marked(Mood::Good, "posted")),
                        Delivery::Pending => (marked(Mood::Busy, "pending")),
                        Delivery::Dropped => (marked(Mood::Unsure, "dropped")),
                        Delivery::Silent => (marked(Mood::Quiet, "not worth a comment")),
                        Delivery::Shadow => (marked(Mood::Quiet, "would be posted")),
                    }
                    ": " (row.letter.describe()) " " span.quiet { (time(row.as_of)) " UTC" }
                }
                p { @if let Some(run) = row.run { a href={ "/runs/" (run) } { "Run " (run) } " " } (outside(Some(&row.result), html! { (row.result) })) }
                pre { (row.letter.text()) }
            }
        }
        @if let Some(older) = letters.get(PAGE) { p { a href={ "/outbox?from=" (older.id) } { "Older" } } }
    };
    Ok(Page::new("Outbox", body))
}
