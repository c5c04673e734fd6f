//! What the checks of one cell have to go on.

use farm_model::{
    Built, Check, Checked, Code, Digest, Equipment, Evidence, Gap, GpuKind, Policy, Program, Reason, Run, Source,
    Target,
};

pub(crate) struct Context<'a> {
    pub run: &'a Run,
    pub target: Target,
    /// Absent when head is examined alone.
    pub base: Option<Side<'a>>,
    pub head: Side<'a>,
    pub policy: Policy,
}

/// A revision, and the case as built against it.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub source: &'a Source,
    pub built: &'a Built,
}

/// What a check runs, and on what.
pub(crate) struct Programs {
    pub base: Option<Program>,
    pub head: Program,
    pub gpu: Option<GpuKind>,
}

/// Whether a check of the built program needs jobs.
pub(crate) enum Start {
    With(Box<Programs>),
    Settled(Box<Checked>),
}

impl<'a> Side<'a> {
    pub fn code(self) -> Option<&'a Code> {
        self.built.code.as_ref()
    }

    pub fn program(self) -> Option<Program> {
        let code = self.code()?;
        Some(self.packed(code, code.program.as_ref()?))
    }

    /// Its cubins, packed like a program.
    pub fn cubins(self) -> Option<Program> {
        let code = self.code()?;
        Some(self.packed(code, code.cubins.as_ref()?))
    }

    fn packed(self, code: &Code, archive: &Digest) -> Program {
        Program {
            archive: archive.clone(),
            fingerprint: code.fingerprint.clone(),
            label: self.source.label(),
            tier: self.source.tier.clone(),
            test: code.test.clone(),
        }
    }
}

impl Context<'_> {
    /// The fingerprint of base and head, if it is the same and the run may skip.
    pub fn same_program(&self) -> Option<&Digest> {
        let head = &self.head.code()?.fingerprint;
        (!self.run.options.no_skip && self.base?.code()?.fingerprint == *head).then_some(head)
    }

    /// The checks that follow the build. Both sides have a say, so that head cannot shed a check that base had.
    pub fn later_checks(&self) -> Vec<Check> {
        let codes = self.base.iter().chain([&self.head]).filter_map(|side| side.code());
        let uses_gpu = codes.filter(|code| code.program.is_some()).map(|code| code.uses_gpu).max();
        self.target.case.checks(uses_gpu)
    }

    pub fn start(&self, check: Check) -> Start {
        let settled = |proof: Result<Evidence, Gap>| Start::Settled(Box::new(Checked::new(check, proof)));
        if self.head.code().is_none() {
            return settled(Err(Reason::DoesNotBuild.into()));
        }
        let Some(head) = self.head.program() else { return settled(Err(Reason::NoMain.into())) };
        let mut base = self.base.and_then(Side::program);
        match self.same_program() {
            Some(fingerprint) if check.needs_gpu() => return settled(Ok(Evidence::SameProgram(fingerprint.clone()))),
            // One run on the host serves both sides, and keeps a known failure in view.
            Some(_) => base = Some(head.clone()),
            None => {}
        }
        let arch = self.target.arch;
        let gpu = match (check.equipment(), self.run.fleet.gpu_to_run(arch)) {
            (Equipment::Core, _) => None,
            (_, None) => return settled(Err(self.run.fleet.why_no_gpu(arch.capability()).into())),
            (Equipment::WholeGpu, Some(gpu)) if gpu.shared => return settled(Err(Reason::SharedGpu.into())),
            (_, Some(gpu)) => Some(gpu.kind.clone()),
        };
        Start::With(Box::new(Programs { base, head, gpu }))
    }
}
