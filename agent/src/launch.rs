//! The command that starts a built case, whatever its form.

use crate::{build::libraries::LIBRARIES, loader::LoaderLog, python::Packages, suite, workspace::Workspace};
use farm_model::{
    Check, Form, Program,
    folders::{PROGRAM, TEST_REPORT, TREE},
    text::words,
};
use farm_sandbox::Spec;
use farm_toolchain::commands::arguments;

pub(crate) async fn launch(workspace: &mut Workspace<'_>, program: &Program, check: Check) -> anyhow::Result<Spec> {
    workspace.test.clone_from(&program.test);
    if let Some(test) = &program.test {
        return suite::launch::launch(workspace, &program.archive, test, check).await;
    }
    let (target, report) = (workspace.target, workspace.path(TEST_REPORT));
    let (config, arguments) = (&target.case.config, arguments(target, check, report.to_str()));
    let seconds = config.limits.run_seconds;
    Ok(match config.form() {
        Form::Source | Form::CMake => {
            let built = workspace.link("built", &program.archive).await?;
            let mut spec = workspace.spec([vec![format!("built/{PROGRAM}")], arguments].concat(), seconds);
            for (_, path) in spec.env.iter_mut().filter(|(name, _)| name == "LD_LIBRARY_PATH") {
                *path = format!("{}:{path}", built.join(LIBRARIES).display());
            }
            // The search for leaks needs to trace the process, which the sandbox forbids. CUDA needs the gap.
            spec.env.push(("ASAN_OPTIONS".into(), "detect_leaks=0:protect_shadow_gap=0".into()));
            if workspace.device.is_none() {
                spec.env.extend(LoaderLog::default().variables(workspace)?);
            }
            spec
        }
        Form::Command => {
            workspace.copy(TREE, &program.archive).await?;
            workspace.spec(
                [words("/usr/bin/env -C"), vec![TREE.into()], config.command.clone(), arguments].concat(),
                seconds,
            )
        }
        Form::Python => {
            let tree = workspace.link(TREE, &program.archive).await?;
            Packages::prepare(workspace, &tree, &program.label).await?.spec(workspace, Some(arguments), seconds)?
        }
    })
}
