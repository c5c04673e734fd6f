//! A job's identity, within its run and in the cache. Both come from named fields, so that a new field of a job, a
//! case or a project changes neither until it is named here.

use crate::{
    case::Depth,
    case_config::Form,
    configured::Step,
    digest::Digest,
    job::{Job, Program, Target},
    toolchain::Toolchain,
};
use serde_json::{Value, json};

/// Raise this when the same job starts to give another outcome, to leave old cache entries behind.
const RECIPE_VERSION: u32 = 4;

impl Job {
    /// Names the job within its run.
    pub fn key(&self) -> Digest {
        let program = |it: &Program| json!([it.archive, it.fingerprint, it.label, it.tier]);
        let own = match self {
            Job::Build(job) if let Some(step) = job.step() => {
                json!([what_it_does(step), job.source.revision(), job.source.tree, job.source.tier, job.exact])
            }
            Job::Build(job) => {
                json!([
                    verb(job.depth()),
                    job.source.revision(),
                    job.source.tree,
                    job.source.tier,
                    job.exact,
                    job.is_repeat
                ])
            }
            Job::Execute(job) => json!([job.check, program(&job.program), job.round]),
            Job::Time(job) => {
                json!(["time", job.base.as_ref().map(program), program(&job.head), job.only, job.quick, job.round])
            }
            Job::Ctest(job) => json!(["ctest", job.source.revision(), job.source.tree, job.source.tier, job.work]),
            Job::Derive(job) => json!(["derive", job.base.tree, job.head.tree, job.head.tier, job.inquiry]),
            Job::Explain(job) => json!(["explain", job.sides.each_ref().map(program), job.kernels]),
        };
        let Target { case, arch, toolchain, .. } = self.target();
        Digest::of_value(&(&case.name, arch, compilers(toolchain), with_marks(own, self.target())))
    }

    /// Equal for jobs that give the same outcome. Builds must also agree in what they read of their trees.
    pub fn recipe(&self) -> Digest {
        let target = self.target();
        let own = match self {
            Job::Build(job) => {
                let dependencies: Vec<_> = job.dependencies.iter().map(|(name, source)| (name, &source.tree)).collect();
                match job.step() {
                    None => json!([verb(job.depth()), how_it_is_built(target), dependencies]),
                    Some(Step::Configure) => json!(["configure", how_it_is_configured(target), dependencies]),
                    Some(step) => {
                        let libraries = &target.case.config.libraries;
                        json!([what_it_does(step), target.project.headers, libraries, dependencies])
                    }
                }
            }
            Job::Execute(job) => {
                let config = &target.case.config;
                let flags = [&target.project.sanitizer, &config.sanitizer].map(|table| table.flags_for(job.check));
                let sanitizer = job.check.is_sanitizer().then_some((flags, &config.sanitizer.suppressions));
                json!([job.check, how_it_is_run(target), sanitizer, job.program.fingerprint, job.gpu, job.round])
            }
            Job::Time(job) => {
                let programs = (job.base.as_ref().map(|base| &base.fingerprint), &job.head.fingerprint);
                let threshold = job.policy.threshold;
                let policy = [threshold.relative, threshold.microseconds, job.policy.alarm_rate];
                let verb = if job.same_kernels.is_empty() { json!("time") } else { json!(job.same_kernels) };
                json!([verb, how_it_is_run(target), programs, job.gpu, policy, job.only, job.round])
            }
            Job::Ctest(job) => {
                let dependencies: Vec<_> = job.dependencies.iter().map(|(name, source)| (name, &source.tree)).collect();
                let trees = json!([job.source.tree, dependencies]);
                json!(["ctest", how_it_is_configured(target), how_it_is_run(target), trees, job.work])
            }
            Job::Derive(job) => {
                let project = &target.project;
                let library = json!([project.include, project.folders, project.flags, project.private]);
                json!(["derive", library, job.base.tree, job.head.tree, job.inquiry])
            }
            Job::Explain(job) => json!(["explain", job.sides.each_ref().map(|side| &side.fingerprint), job.kernels]),
        };

        let own = with_marks(own, target);
        Digest::of_value(&(RECIPE_VERSION, &target.case.content, target.arch, compilers(&target.toolchain), own))
    }
}

fn with_marks(own: Value, target: &Target) -> Value {
    if target.marks.is_some() { json!([own, target.marks]) } else { own }
}

fn verb(depth: Depth) -> Value {
    if depth.is_whole() { json!("build") } else { json!(depth) }
}

fn compilers(toolchain: &Toolchain) -> Value {
    let cuda_compiler = toolchain.compiler.as_ref().map(|compiler| &compiler.version);
    json!([toolchain.cuda, toolchain.host.name, toolchain.host.version, cuda_compiler])
}

fn what_it_does(step: &Step) -> Value {
    match step {
        Step::Configure => json!("configure"),
        Step::Scan(unit) => json!(["scan", unit.command]),
        Step::Compile(unit) => json!(["compile", unit.command]),
        Step::Link(link) => json!(["link", link.commands, link.objects, link.libraries, link.test]),
    }
}

fn how_it_is_configured(target: &Target) -> Value {
    let project = &target.project;
    let of_suite = target.case.suite().map(|it| {
        let chosen = [&it.targets, &it.exclude, &it.tests, &it.labels, &it.benchmarks];
        json!([it.source, it.preset, it.flags, it.package, it.libraries, chosen, it.data, it.limits.run_seconds])
    });
    json!([project.name, project.cmake_flags, of_suite])
}

/// A case's checks, limits and expectations are not here: they are applied to what the build gave.
fn how_it_is_built(target: &Target) -> Value {
    let project = &target.project;
    let config = &target.case.config;
    match config.form() {
        Form::Source => {
            let units: Vec<_> = config.units().collect();
            let of_the_project = project.flags_for(&target.case.headers_chosen_by_the_farm());
            let flags = [&of_the_project, &config.flags, &config.compile_flags, &config.link_flags];
            let manner = [config.host_only, target.case.is_as_reported()];
            let built = json!(["source", units, project.include, project.headers, flags, config.libraries, manner]);
            config.own_command.as_ref().map_or(built.clone(), |command| json!([built, command]))
        }
        // The fingerprint of its program says the rest.
        Form::CMake if target.case.suite().is_some() => json!("suite"),
        Form::CMake => {
            json!(["cmake", config.target, project.cmake_flags, config.flags, config.framework, config.libraries])
        }
        Form::Command => json!("command"),
        // A script without checks is run by its build.
        Form::Python => {
            let arguments = target.case.checks(None).is_empty().then_some(&config.args);
            json!(["python", config.source, python_setup(target), arguments, config.packages])
        }
    }
}

fn how_it_is_run(target: &Target) -> Value {
    let config = &target.case.config;
    let limits =
        [config.limits.run_seconds, config.limits.memory_mib, config.limits.output_mib, config.limits.disk_mib];
    let arguments =
        json!([config.args, config.time_args, config.framework, config.filter, config.results, config.same_output]);
    let axes = target.case.suite().map(|suite| &suite.axes);
    json!([how_it_is_built(target), config.command, arguments, axes, limits])
}

fn python_setup(target: &Target) -> Value {
    let package = target.project.packages.first().map(|package| (&package.name, &package.requirements));
    let python = target.project.python.as_ref();
    json!([package, python.map(|it| json!([it.module, it.layout, it.wheels, it.env, it.build_env, it.variants]))])
}
