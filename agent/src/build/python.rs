//! "Builds" a Python case. One that only compiles kernels is run here, with no GPU. One that then asks for
//! a GPU is run later, on one.

use super::compile::Made;
use crate::{
    python::{IMPORTS, NoWheel, Packages, extra::NoPackage, settings},
    workspace::{Workspace, abnormal_end},
};
use farm_diagnostics::dsl::{failures_of_script, missing_module, wants_gpu};
use farm_model::{
    Build, Code, Digest, Finding, Kind, Origin, Reads,
    text::{decoded, file_name},
};
use farm_probes::blame::blamed_probes;
use farm_sandbox::End;
use std::path::Path;

pub(super) async fn build(
    workspace: &mut Workspace<'_>,
    job: &Build,
    tree: &Path,
    archive: &Digest,
) -> anyhow::Result<Made> {
    let (case, (python, _, requirements)) = (&job.target.case, settings(&job.target)?);
    let packages = match Packages::prepare(workspace, tree, &job.source.label()).await {
        Err(error) if error.is::<NoWheel>() => {
            return Ok(Made::failed(vec![Finding::new(Kind::NothingRan, &error.to_string(), "wheel")]));
        }
        packages => packages?,
    };
    let mut runs_later = !case.checks(None).is_empty();
    let spec =
        packages.spec(workspace, (!runs_later).then(|| case.config.args.clone()), case.config.limits.build_seconds)?;
    let finished = workspace.run(&spec).await?;
    if finished.end != End::Exited(0) {
        let script = workspace.files_of(&case.files).await?.remove(&case.config.source).unwrap_or_default();
        let missing = missing_module(&finished.output, &decoded(&script));
        if let Some(module) = missing.filter(|module| *module != python.module) {
            return Err(NoPackage::not_named(module).into());
        }
    }
    let mut findings = match (abnormal_end(&spec, &finished), finished.end) {
        (None, End::Exited(status)) => failures_of_script(&finished.output, status),
        (finding, _) => return Ok(Made::failed(finding.into_iter().collect())),
    };

    if !findings.is_empty() && case.generated().is_none() && wants_gpu(&finished.output).is_some() {
        findings.clear();
        runs_later = true;
    }
    // A batch of probes goes on after one has failed, and only prints its error.
    if findings.is_empty() && case.generated().is_some() {
        findings.extend(blamed_probes(&finished.output).into_values());
    }

    let imports = workspace.read_text(IMPORTS).unwrap_or_default();
    let own: Vec<_> = imports.lines().filter(|file| Path::new(file).starts_with(&packages.module)).collect();
    let mut reads = Reads { files: [requirements.to_owned()].into(), ..Reads::default() };
    reads.names.extend(own.iter().map(|file| file_name(file).to_owned()));
    reads.files.extend(own.iter().filter_map(|file| packages.overlaid.get(Path::new(file))).cloned());
    workspace.note(&format!(
        "[{} files were imported from the revision, {} from the wheel]",
        reads.files.len() - 1,
        own.len() + 1 - reads.files.len()
    ));
    let is_commit = matches!(job.source.origin, Origin::Commit { .. });
    let is_root = |file: &&str| Path::new(file) == packages.module.join("__init__.py");
    let proven = own
        .iter()
        .copied()
        .find(is_root)
        .is_some_and(|root| !is_commit || packages.overlaid.contains_key(Path::new(root)));
    if findings.is_empty() && !proven {
        findings.push(Finding::new(Kind::ForeignHeader, "The module was not imported from this revision", "module"));
    }
    if !findings.is_empty() {
        // A module that fails to load is missing from the list.
        return Ok(Made::failed(findings));
    }
    // What a script imports when it really runs is not known here.
    if runs_later {
        reads.merge(Reads::everything());
    }
    let read = |file: &String| Digest::of(&std::fs::read(tree.join(file)).unwrap_or_default());
    let fingerprint =
        if runs_later { archive.clone() } else { Digest::of_value(&reads.files.iter().map(read).collect::<Vec<_>>()) };
    let code = Code {
        test: None,
        beside_kernels: None,
        fingerprint,
        program: runs_later.then(|| archive.clone()),
        uses_gpu: true,
        cubins: None,
        kernels: Vec::new(),
    };
    Ok(Made { findings, code: Some(code), reads, lines: Default::default(), built_for_others: None })
}
