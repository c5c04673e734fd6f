//! The arguments with which a suite's nvbench program is timed.

use crate::workspace::Workspace;
use farm_diagnostics::nvbench_axes;
use farm_model::text::words;
use farm_sandbox::Spec;

/// One process is one observation, so many short ones say more than a few long ones.
const SHORT: &str = "--min-samples 15 --min-time 0.01 --max-noise 100";
/// Where nvbench has other criteria, only this one takes those flags. Batches are not timed, and take half a second.
const OF_LATER_VERSIONS: [&str; 2] = ["--stopping-criterion stdrel", "--no-batch"];

/// `spec` starts the program. `None` if none of its benchmarks has the values that the suite's `axes` name.
pub(crate) async fn arguments(workspace: &mut Workspace<'_>, spec: &Spec) -> anyhow::Result<Option<Vec<String>>> {
    let case = &workspace.target.case;
    let mut arguments = Vec::new();
    if case.config.time_args.is_empty() {
        let help = Spec { command: [spec.command.clone(), words("--help")].concat(), ..spec.clone() };
        let help = workspace.run_unlogged(&help).await?.output;
        let known = OF_LATER_VERSIONS.map(words).into_iter().filter(|flag| help.contains(&flag[0]));
        arguments.extend(known.flatten().chain(words(SHORT)));
    }
    let Some(axes) = case.suite().map(|suite| &suite.axes).filter(|axes| !axes.is_empty()) else {
        return Ok(Some(arguments));
    };
    let list = Spec { command: [spec.command.clone(), words("--jsonlist-benches")].concat(), ..spec.clone() };
    let listing = workspace.run(&list).await?.output;
    // A program that cannot even list them fails again when it is timed, and is judged then.
    let Ok(chosen) = nvbench_axes::arguments(&listing, axes) else { return Ok(Some(arguments)) };
    arguments.extend_from_slice(&chosen);
    Ok((!chosen.is_empty()).then_some(arguments))
}
