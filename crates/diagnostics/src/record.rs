//! One compute-sanitizer record, from text or XML alike, and the finding that it stands for.

use farm_model::{
    Finding, Kind,
    symbols::{bare_name, short_name},
    text::{file_name, first_number, without_numbers},
};

/// The frame that matters is near the top, and long stacks are most of a log's bytes.
const MAX_FRAMES: usize = 12;
/// In the excerpt of an access that only just missed, and did not come from a pointer to nowhere.
pub const NEAR_AN_ALLOCATION: &str = "an allocation of";
const NEAR_BYTES: u64 = 16 << 20;

#[derive(Clone, Default)]
pub(crate) struct Frame {
    function: String,
    file: String,
    line: u32,
}

impl Frame {
    pub fn new(function: &str, file: &str, line: u32) -> Self {
        Self { function: short_name(function), file: file.to_owned(), line }
    }

    fn is_in_toolkit(&self) -> bool {
        self.function.starts_with("__") && (self.file.is_empty() || self.file.ends_with(".hpp"))
    }

    /// Loads, stores and intrinsics, which every fault passes through and none is about.
    fn is_plumbing(&self) -> bool {
        let file = file_name(&self.file);
        self.is_in_toolkit()
            || ["thread_load.", "thread_store.", "strong_load.", "strong_store."]
                .iter()
                .any(|name| file.starts_with(name))
    }

    fn is_runtime(&self) -> bool {
        let name = bare_name(&self.function);
        let api = ["cuda", "cu"]
            .iter()
            .any(|p| name.strip_prefix(p).is_some_and(|rest| rest.starts_with(char::is_uppercase)));
        api || name.is_empty() || name.starts_with("__") || name.starts_with("libcudart")
    }
}

#[derive(Default)]
pub(crate) struct Record {
    pub headline: String,
    /// What follows the headline, such as "is out of bounds".
    pub details: String,
    /// The stack, or for a race its accesses.
    device: Vec<Frame>,
    host: Option<Frame>,
    /// How many hazards a race record stands for.
    pub hazards: u64,
}

pub(crate) struct Classified<'a> {
    record: &'a Record,
    pub kind: Kind,
    pub identity: String,
}

impl Record {
    pub fn new(headline: &str) -> Self {
        Self { headline: headline[..headline.floor_char_boundary(300)].to_owned(), ..Self::default() }
    }

    pub fn is_race(&self) -> bool {
        self.headline.contains("Race ") || self.headline.contains(" hazard detected")
    }

    pub fn wants_device_frame(&self) -> bool {
        self.device.len() < MAX_FRAMES && (self.device.iter().all(Frame::is_plumbing) || self.is_race())
    }

    pub fn add_device_frame(&mut self, frame: Frame) {
        if self.wants_device_frame() {
            self.device.push(frame);
        }
    }

    pub fn wants_host_frame(&self) -> bool {
        self.host.is_none() && self.device.iter().all(Frame::is_in_toolkit)
    }

    pub fn add_host_frame(&mut self, frame: Frame) {
        if self.wants_host_frame() && !frame.is_runtime() {
            self.host = Some(frame);
        }
    }

    /// The frame to name. A failed assertion has only the kernel's launch to go by.
    fn culprit(&self) -> Option<&Frame> {
        let own = self.device.iter().find(|frame| !frame.is_plumbing());
        own.or(self.device.iter().find(|frame| !frame.is_in_toolkit())).or(self.host.as_ref())
    }

    /// Of the frame to name.
    pub fn line(&self) -> u32 {
        self.culprit().map_or(0, |frame| frame.line)
    }

    /// "4 bytes after an allocation of 256 bytes".
    fn distance(&self) -> Option<String> {
        let details = self.details.replace([',', '.'], "");
        let (before, after) = details.split_once(" the nearest allocation")?;
        let how = before.rsplit_once("and is ")?.1;
        let size = first_number(after.split_once("of size ")?.1)?;
        first_number(how)
            .is_none_or(|bytes| bytes <= NEAR_BYTES)
            .then(|| format!("{how} {NEAR_AN_ALLOCATION} {size} bytes"))
    }

    /// The word after `marker` in the headline.
    fn word_after(&self, marker: &str) -> &str {
        let rest = self.headline.split_once(marker).map_or("", |(_, rest)| rest);
        rest.split(' ').next().unwrap_or_default().trim_end_matches('.')
    }

    /// An error that every call returns once a kernel has died.
    pub fn is_sticky_api_error(&self) -> bool {
        let code = self.headline.split_once("(error ").and_then(|(_, rest)| first_number(rest));
        matches!(code, Some(700 | 702 | 710 | 714..=719))
    }

    fn access(&self) -> String {
        let how = ["out of bounds", "misaligned"]
            .into_iter()
            .find(|how| self.headline.contains(how) || self.details.contains(how));
        let space = self.word_after("Invalid ").trim_matches('_');
        [how.unwrap_or("invalid"), space, self.word_after("__ ")].join(" ")
    }

    pub fn classify(&self) -> Classified<'_> {
        let headline = self.headline.as_str();
        let function = self.culprit().map_or("", |frame| bare_name(&frame.function));
        let on_device = |what: &str| [what, function].join(" in ");
        let (kind, identity) = if headline.starts_with("Invalid __") {
            (Kind::InvalidAccess, on_device(&self.access()))
        } else if headline.starts_with("Uninitialized __") {
            (Kind::UninitializedRead, on_device(self.word_after("Uninitialized ")))
        } else if headline.starts_with("Host API")
            && (headline.contains("uninitialized") || self.details.contains("Uninitialized"))
        {
            (Kind::UninitializedRead, "copy".into())
        } else if self.is_race() {
            // Which of several readers comes first varies with the optimiser, so take the same one each time.
            let mut names = self.device.iter().map(|frame| bare_name(&frame.function));
            let mut pair = [names.next().unwrap_or_default(), names.min().unwrap_or_default()];
            pair.sort_unstable();
            (Kind::Race, pair.join(" and "))
        } else if headline.starts_with("Barrier error") {
            (Kind::BarrierError, on_device(&without_numbers(self.barrier_error())))
        } else if headline.starts_with("Program hit ") {
            let call = if self.is_sticky_api_error() { "" } else { self.word_after("API call to ") };
            (Kind::ApiError, [self.word_after("Program hit "), call].join(" "))
        } else if headline.starts_with("Leaked ") {
            // Host frames come and go with inlining, so they tell no two leaks apart.
            (Kind::Leak, String::new())
        } else if self.device.is_empty() {
            (Kind::Sanitizer, without_numbers(headline))
        } else {
            (Kind::DeviceException, on_device(&without_numbers(headline)))
        };
        Classified { record: self, kind, identity }
    }

    fn barrier_error(&self) -> &str {
        let text = self.headline.split_once(". ").map_or(self.details.as_str(), |(_, rest)| rest);
        text.trim().trim_end_matches('.')
    }
}

impl Classified<'_> {
    pub fn finding(&self) -> Finding {
        let record = self.record;
        let bytes = |marker| match record.word_after(marker) {
            "" => String::new(),
            size => format!(", {size} bytes"),
        };
        let title = match self.kind {
            Kind::InvalidAccess => {
                let access = record.access().replace("out of bounds", "out-of-bounds");
                format!("{}{}{}", access[..1].to_uppercase(), &access[1..], bytes("of size "))
            }
            Kind::UninitializedRead if record.headline.starts_with("Host") => {
                "Copy of uninitialized device memory".into()
            }
            Kind::UninitializedRead => format!("Uninitialized read{}", bytes("of size ")),
            Kind::Race => "Race on shared memory".into(),
            Kind::BarrierError => format!("Barrier error: {}", record.barrier_error().to_lowercase()),
            Kind::ApiError => {
                format!("{} from {}", record.word_after("Program hit "), record.word_after("API call to "))
            }
            Kind::Leak => format!("Leak of device memory{}", bytes("Leaked ")),
            _ => record.headline.clone(),
        };
        let place =
            if self.kind == Kind::Race { record.culprit() } else { record.device.iter().find(|f| !f.is_in_toolkit()) };
        let mut stack: Vec<_> = (record.device.iter().chain(&record.host))
            .map(|frame| match frame.line {
                0 => format!("in {}", frame.function),
                line => format!("in {} at {}:{line}", frame.function, file_name(&frame.file)),
            })
            .collect();
        stack.extend(record.distance());
        let headline = record.headline.split(" access at ").next().unwrap_or_default();
        let finding = Finding::new(self.kind, &title, &self.identity)
            .in_function(record.culprit().map_or("", |frame| &frame.function))
            .quoting([headline].into_iter().chain(stack.iter().map(String::as_str)));
        place.map_or(finding.clone(), |frame| finding.at(&frame.file, frame.line))
    }
}
