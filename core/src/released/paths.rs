//! The first release's module paths and type names.

pub use crate::model::{
    Arch, Capability, Case, Check, Digest, Finding, Kind, Project, Report, Source, arch, digest, finding, kernel,
    project, reads, source, symbols, text,
};

pub mod bisect {
    pub use crate::model::{bisection::*, text::pattern};
    pub use crate::plan::bisect::narrow;

    pub mod search {
        pub use crate::plan::bisect::{
            belief::{Belief, Observation as Seen, POSSIBLE, RULED_OUT, UNLIKELY},
            strategy::{Costs, Next},
        };
        pub use crate::released::search::Search;
    }
}

pub mod bot {
    pub use crate::model::{
        Action as Act, Annotation, CheckRun, CommandComment as Order, Enforcement, FollowUp as Sequel,
        OutboxEntry as Letter, Place, Posting, Priority, Purpose, Suspect, Task as Errand, TaskKind as Task, Thread,
    };
    pub use crate::render::{bot as wording, consequences::*};

    pub mod command {
        pub use crate::{model::Command, released::reproducer::Reproducer};
    }
}

pub mod case {
    pub use crate::model::{Check, Sanitizer, case::*, case_config::*};
}

pub mod commands {
    pub use crate::model::{commands::*, folders::*};
}

pub mod fleet {
    pub use crate::model::{Need, Trust, fleet::*, gpu::*};
    pub use crate::released::methods::{hardware_of, is_for_cores, is_for_unmerged_code};
}

pub mod job {
    pub use crate::model::{job::*, outcome::*};
}

pub mod logs {
    pub use crate::model::finding::{Distinct, MAX_FINDINGS};
    pub use crate::parse::{compiler, dsl, junit, ptxas, sanitizer, triage};

    pub mod program {
        pub use crate::parse::{machine::trouble_with_the_machine, program::*};
    }
}

pub mod report {
    pub use crate::model::{
        Answer as Outcome, Bisected, Cause, Culprit, Sighting, SurveyCell as Seen, TriedPoint as Probe, report::*,
    };
    pub use crate::{released::groups::Group, render::wording::duration};

    pub mod markdown {
        pub use crate::render::{escape::*, markdown::MAX_BYTES};
    }
}

pub mod request {
    pub use crate::model::{request::*, run::*, source::WORKTREE};
}

pub mod sass {
    pub use crate::{model::SassChange, parse::sass::*};
}

pub mod timing {
    pub use crate::model::{RowVerdict as Verdict, timing::*};
    pub use crate::{checks::comparison, parse::samples};

    pub mod files {
        pub use crate::released::methods::compare;
    }
}

pub mod toolchain {
    pub use crate::model::{ToolchainChoice as Wish, toolchain::*};
}
