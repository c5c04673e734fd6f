//! Fills in the flags that a checkout makes needless.

use crate::{
    args::{Global, RunArgs},
    checkout::Checkout,
};
use anyhow::Context;
use farm_controller::Config;
use farm_model::{Goal, source::WORKTREE};
use std::path::Path;

/// That of `--repo`, or else the one that the command is typed in.
fn checkout(args: &RunArgs) -> Option<Checkout> {
    Checkout::around(Path::new(args.repo.as_deref().unwrap_or(".")))
}

fn use_as_repo(checkout: &Checkout, args: &mut RunArgs) {
    args.repo.get_or_insert_with(|| checkout.top.to_string_lossy().into_owned());
}

pub fn comparison(base: Option<String>, head: Option<String>, args: &mut RunArgs) -> anyhow::Result<Goal> {
    if let (Some(base), Some(head)) = (&base, &head) {
        return Ok(Goal::Compare { base: base.clone(), head: head.clone() });
    }
    let checkout = checkout(args).context("outside a git checkout, name --base and --head, or --pr")?;
    use_as_repo(&checkout, args);
    Ok(Goal::Compare { base: base.unwrap_or(checkout.main_branch().into()), head: head.unwrap_or(WORKTREE.into()) })
}

/// Sets the project, its file and the repository, as far as the checkout tells them.
pub fn project(global: &Global, args: &mut RunArgs, goal: &Goal) -> anyhow::Result<()> {
    let Some(checkout) = checkout(args) else {
        let is_named = !args.project.is_empty() || args.repo.is_some();
        return is_named.then_some(()).context("outside a git checkout, name --project or --repo");
    };
    let config = || Config::load(global.config.as_deref(), &global.common.home()?).map_err(anyhow::Error::from);
    if !args.project.is_empty() {
        // A server has a configuration of its own.
        let is_configured = global.server.is_some() || config()?.project(&args.project).is_ok();
        if args.repo.is_none() && (is_configured || checkout.project_file()?.is_none()) {
            return Ok(());
        }
    }
    use_as_repo(&checkout, args);
    // The checkout of a pull request has the file as that pull request would like it.
    let file = checkout.project_file()?;
    if matches!(goal, Goal::PullRequest { .. }) && file.is_some() {
        return Ok(());
    }
    if args.project.is_empty() {
        args.project = checkout.project_name(&config()?)?;
    }
    args.project_file = file;
    Ok(())
}
