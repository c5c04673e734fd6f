//! Tries uses of some public names at base, and those that work there at head too.

use super::{
    batch::{Bench, Look, Screened},
    driver::Clang,
    for_a_gpu, precompiled,
};
use crate::{marks, workspace::Workspace};
use farm_model::{
    derived::{Attempt, BASE, DerivedUse, Ending, Mode, PublicUser, Span, Tried},
    folders::TREE,
    marks::Marks,
    symbols::names_a_narrow_float,
};
use farm_probes::{
    declarations::{Api, Declaration, lacks_a_file},
    uses::{
        code::Use,
        facts::{Comparison, Loss},
        hints::Hints,
        programs::{self, Origin},
        screen,
        search::{Batch, Effort, Lesson, Search},
    },
};
use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    time::{Duration, Instant},
};

const MOST_SUSPECTS: usize = 8;
/// After the first suspect, simpler ones and those of other causes are looked for so long.
const AFTER_A_SUSPECT: Duration = Duration::from_secs(6);

struct Trier<'t> {
    attempt: &'t Attempt,
    minds_special_values: bool,
    tried: Tried,
    /// Those that are precompiled.
    headers: Vec<String>,
    /// The uses of the last batch that were the first to run some line.
    pioneers: BTreeSet<usize>,
    /// By cause, each with how unusual it is.
    suspects: BTreeMap<String, (usize, DerivedUse)>,
}

struct Taught {
    /// On the side that decides which uses work.
    screened: Screened,
    /// The names of changed declarations.
    reached: BTreeSet<String>,
}

pub(super) async fn attempt(
    workspace: &mut Workspace<'_>,
    mut clang: Clang,
    attempt: &Attempt,
    hints: &Hints,
    seconds: u32,
) -> anyhow::Result<Tried> {
    let started = Instant::now();
    let mut deadline = started + Duration::from_secs(seconds.into());
    let mut declarations: Vec<Declaration> = serde_json::from_slice(&workspace.get(&attempt.api).await?)?;
    clang.flags.clone_from(&attempt.flags);
    let mut trier = Trier {
        attempt,
        minds_special_values: hints.cares_for_special_values(),
        tried: Tried::default(),
        headers: Vec::new(),
        pioneers: BTreeSet::new(),
        suspects: BTreeMap::new(),
    };
    let Some(read) =
        trier.precompile(workspace, &mut clang, screen::headers_for(attempt, &declarations, hints)).await?
    else {
        return Ok(trier.finish());
    };
    declarations.retain(|declaration| read.contains(&declaration.span.file));
    declarations.extend(
        attempt.configurations.iter().map(|it| Declaration::of_configuration(it, &attempt.use_of_configurations)),
    );
    let api = Api::new(&declarations);
    let mut search = Search::new(&api, hints, attempt);
    let marks = match &attempt.marks {
        Some(blob) => marks::layout(workspace, blob).await?,
        None => Marks::default(),
    };
    let mut bench = Bench { workspace, clang: &clang, numbers: &hints.numbers, deadline, marks };
    bench.prepare(0).await?;
    let mut last_news = Instant::now();
    while let Some(batch) = tokio::task::block_in_place(|| search.next_batch()) {
        let began = Instant::now();
        let suspects_before = trier.suspects.len();
        let reached_before = trier.tried.reached.len();
        let Taught { screened: at_first, reached } = trier.try_batch(&mut bench, &batch, &search).await?;
        if trier.tried.reached.len() > reached_before {
            last_news = Instant::now();
        }
        let has_reached = !reached.is_empty();
        let seconds = began.elapsed().as_secs_f64();
        let subject = batch.subject.map(|index| &attempt.subjects[index]);
        if let Some(subject) = subject.filter(|_| has_reached && batch.effort == Effort::Run) {
            for_a_gpu::keep(&mut trier.tried.for_kernels, subject, &batch, &at_first, seconds);
        }
        search.learn(
            &batch,
            Lesson { facts: &at_first.facts, reached, pioneers: &std::mem::take(&mut trier.pioneers), seconds },
        );
        let name = subject.map_or("objects for other uses", |subject| &subject.name);
        let title = format!("{name}{} [{seconds:.1} s]", if has_reached { ", which reaches the change" } else { "" });
        bench.workspace.note(&summary(&title, &batch, &at_first, &search));
        if let Some(subject) = batch.subject.filter(|_| trier.suspects.len() > suspects_before) {
            search.close(subject);
            if attempt.mode == Mode::Check {
                deadline = deadline.min(Instant::now() + AFTER_A_SUSPECT);
            }
        }
        if Instant::now() >= deadline {
            trier.tried.ending = Ending::OutOfTime;
            break;
        }
        if let Some(enough) = attempt.enough_seconds.map(Duration::from_secs) {
            let reaches_nothing_new = trier.has_reached_all() || last_news.elapsed() > enough / 2;
            if started.elapsed() >= enough && reaches_nothing_new && search.untried().next().is_none() {
                break;
            }
        }
    }
    trier.tried.reaching = search.reaching().collect();
    trier.tried.untried = search.untried().map(|index| attempt.subjects[index].through.clone()).collect();
    Ok(trier.finish())
}

/// With a use that works, and why the usual ones do not.
pub(super) fn summary(title: &str, batch: &Batch, screened: &Screened, search: &Search) -> String {
    let mut lines = vec![format!("{title}: {} of {} uses work", screened.facts.len(), batch.candidates.len())];
    lines.extend(screened.facts.keys().next_back().map(|&number| batch.candidates[number].code.in_one_line()));
    for (&number, error) in &screened.errors {
        let candidate = &batch.candidates[number];
        if search.is_unsolved(batch, candidate) {
            lines.push(format!("{}\n    {error}", candidate.code.in_one_line()));
        }
    }
    lines.join("\n  ")
}

impl Trier<'_> {
    /// Gives the files that were read on either side. `None` if there is nothing to go on with.
    async fn precompile(
        &mut self,
        workspace: &mut Workspace<'_>,
        clang: &mut Clang,
        headers: Vec<String>,
    ) -> anyhow::Result<Option<BTreeSet<String>>> {
        let subjects = &self.attempt.subjects;
        let is_of_a_subject = |header: &String| subjects.iter().any(|it| it.header == *header);
        let is_at_base = |header: &&String| {
            let folders = &workspace.target.project.include;
            folders.iter().any(|folder| workspace.path(&format!("{BASE}/{folder}/{header}")).exists())
                || !is_of_a_subject(header)
        };
        let (old, new): (Vec<_>, Vec<_>) = headers.iter().partition(is_at_base);
        let [old, new] = [old, new].map(|names| Vec::from_iter(names.into_iter().cloned()));
        let mut at_base = precompiled::make(workspace, clang, BASE, old.clone()).await?;
        if at_base.failed.iter().any(|(header, error)| is_of_a_subject(header) && !lacks_a_file(error)) {
            clang.is_lenient = true;
            at_base = precompiled::make(workspace, clang, BASE, old.clone()).await?;
        }
        if clang.is_for_cuda && at_base.headers.is_empty() && !old.is_empty() {
            clang.is_for_cuda = false;
            at_base = precompiled::make(workspace, clang, BASE, old).await?;
        }
        self.tried.unparsed = at_base.failed;
        self.tried.unparsed.retain(|header, _| is_of_a_subject(header));
        let at_head = precompiled::make(workspace, clang, TREE, [at_base.headers.clone(), new].concat()).await?;
        for (header, error) in at_head.failed.iter().filter(|(header, _)| at_base.headers.contains(header)) {
            self.tried.broken_headers.insert(header.clone());
            let through = &subjects.iter().find(|it| it.header == *header).unwrap_or(&subjects[0]).through;
            self.suspect(
                0,
                programs::of_header(header, error, Origin { subject: header, through, flags: &self.attempt.flags }),
            );
        }
        self.headers.clone_from(&at_base.headers);
        let changed = self.attempt.paths.iter().filter(|path| at_head.files.contains(*path));
        self.tried.lines.extend(changed.map(|path| (path.clone(), BTreeSet::new())));
        let goes_on = !at_head.headers.is_empty() && self.suspects.is_empty();
        Ok(goes_on.then(|| &at_base.files | &at_head.files))
    }

    async fn try_batch(
        &mut self,
        bench: &mut Bench<'_, '_>,
        batch: &Batch,
        search: &Search<'_>,
    ) -> anyhow::Result<Taught> {
        let all: BTreeMap<usize, &Use> = batch.candidates.iter().map(|candidate| &candidate.code).enumerate().collect();
        let Some(index) = batch.subject else {
            return Ok(Taught { screened: bench.screen(BASE, all, Look::Run).await?, reached: BTreeSet::new() });
        };
        let subject = &self.attempt.subjects[index];
        let has_more_to_reach = self.attempt.changed.iter().any(|it| !self.tried.reached.contains(&it.name));
        let look = if has_more_to_reach || !search.has_reached(index) {
            Look::RunForLinesAndTemplates
        } else {
            Look::RunForLines
        };
        if subject.is_new {
            let at_head = bench.screen(TREE, all, look).await?;
            self.tried.count.compiled += at_head.facts.len();
            self.note_lines(&bench.marks, batch, &at_head);
            return Ok(Taught { reached: self.note_reach(batch, &at_head), screened: at_head });
        }
        if batch.effort == Effort::Parse {
            return self.parse_batch(bench, batch, subject, search.has_reached(index)).await;
        }
        let mut at_base = bench.screen(BASE, all.clone(), Look::Run).await?;
        self.tried.count.unsupported += all.len() - at_base.facts.len();
        let working = all.into_iter().filter(|(number, _)| at_base.facts.contains_key(number)).collect();
        let at_head = bench.screen(TREE, working, look).await?;
        if self.losses(batch, &at_base, &at_head).iter().any(|(_, loss)| loss.needs_a_run()) {
            bench.keep_steady_rounds(&mut at_base).await?;
        }
        let have_run = at_head.facts.values().filter(|facts| facts.has_ended_well()).count();
        self.tried.count.run += have_run;
        self.tried.count.compiled += at_head.facts.len() - have_run;
        for (number, loss) in self.losses(batch, &at_base, &at_head) {
            self.suspect_use(batch, number, &loss, subject);
        }
        self.note_lines(&bench.marks, batch, &at_head);
        Ok(Taught { reached: self.note_reach(batch, &at_head), screened: at_base })
    }

    /// Head goes first, and base sees only what has failed there.
    async fn parse_batch(
        &mut self,
        bench: &mut Bench<'_, '_>,
        batch: &Batch,
        subject: &PublicUser,
        is_known_to_reach: bool,
    ) -> anyhow::Result<Taught> {
        let mut uses: BTreeMap<usize, &Use> = batch.candidates.iter().map(|it| &it.code).enumerate().collect();
        let at_head = match is_known_to_reach {
            true => bench.glance(TREE, &uses).await?,
            false => bench.screen(TREE, uses.clone(), Look::ParseForTemplates).await?,
        };
        uses.retain(|number, _| at_head.errors.contains_key(number));
        let at_base = bench.screen(BASE, uses, Look::Parse).await?;
        self.tried.count.compiled += at_head.facts.len();
        self.tried.count.unsupported += at_head.errors.len() - at_base.facts.len();
        for number in at_base.facts.keys() {
            self.suspect_use(batch, *number, &Loss::Compile(at_head.errors[number].clone()), subject);
        }
        Ok(Taught { reached: self.note_reach(batch, &at_head), screened: at_head })
    }

    fn suspect_use(&mut self, batch: &Batch, number: usize, loss: &Loss, subject: &PublicUser) {
        let candidate = &batch.candidates[number];
        let origin = Origin { subject: &candidate.name, through: &subject.through, flags: &self.attempt.flags };
        let mut suspect = programs::of_loss(&candidate.code, loss, origin);
        let configuration = self.attempt.configurations.iter().find(|it| it.text == candidate.code.definitions);
        suspect.taken_from = configuration.map(|it| it.path.clone());
        suspect.more_headers.extend(self.headers.iter().filter(|it| !candidate.code.headers.contains(*it)).cloned());
        self.suspect(candidate.unusual_choices, suspect);
    }

    fn losses(&self, batch: &Batch, at_base: &Screened, at_head: &Screened) -> Vec<(usize, Loss)> {
        let mut losses: Vec<_> =
            at_head.errors.iter().map(|(&number, error)| (number, Loss::Compile(error.clone()))).collect();
        for (&number, facts) in &at_head.facts {
            let candidate = &batch.candidates[number];
            let comparison = Comparison {
                compares_values: candidate.has_a_specified_value,
                minds_special_values: self.minds_special_values,
                has_narrow_floats: names_a_narrow_float(&candidate.code.in_one_line()),
            };
            let old = &at_base.facts[&number];
            let is_unlinked =
                at_head.lacks_symbols && !at_base.lacks_symbols && old.has_ended_well() && !facts.has_ended_well();
            let loss =
                if is_unlinked { Some(Loss::Link) } else { old.loss(facts, candidate.code.is_a_type, comparison) };
            losses.extend(loss.map(|loss| (number, loss)));
        }
        losses
    }

    fn suspect(&mut self, unusual_choices: usize, suspect: DerivedUse) {
        let size = |choices: usize, it: &DerivedUse| (choices, it.code.len());
        let is_simpler = self
            .suspects
            .get(&suspect.cause)
            .is_none_or(|(choices, known)| size(unusual_choices, &suspect) < size(*choices, known));
        if is_simpler && !self.attempt.ignored.contains(&suspect.cause) {
            self.suspects.insert(suspect.cause.clone(), (unusual_choices, suspect));
        }
    }

    fn note_lines(&mut self, marks: &Marks, batch: &Batch, at_head: &Screened) {
        let known = &mut self.tried.lines_run;
        known.add_code(&marks.lines(at_head.marks.iter().copied()));
        for (&number, facts) in &at_head.facts {
            let own = marks.lines(facts.marks.iter().copied());
            if own.iter().any(|(path, lines)| lines.iter().any(|&line| known.first_to_run(path, line).is_none())) {
                self.pioneers.insert(number);
                known.add_run(&format!("a use of {}", batch.candidates[number].name), &own);
            }
        }
    }

    /// Gives the changed declarations that the batch has reached.
    fn note_reach(&mut self, batch: &Batch, at_head: &Screened) -> BTreeSet<String> {
        for (path, lines) in at_head.code.iter().filter(|(path, _)| self.attempt.paths.contains(path)) {
            self.tried.lines.entry(path.clone()).or_default().extend(lines);
        }
        let tables = [&at_head.code, &at_head.instantiated];
        let has_code = |span: &Span| {
            tables
                .iter()
                .filter_map(|it| it.get(&span.file))
                .any(|lines| lines.range(span.first..=span.last).next().is_some())
        };
        let used: HashSet<_> = at_head.facts.keys().flat_map(|&number| &batch.candidates[number].declaration).collect();
        let reached =
            self.attempt.changed.iter().filter(|it| used.contains(&it.name) || it.witnesses.iter().any(has_code));
        let names: BTreeSet<_> = reached.map(|it| it.name.clone()).collect();
        self.tried.reached.extend(names.iter().cloned());
        names
    }

    fn has_reached_all(&self) -> bool {
        self.attempt.subjects.iter().all(|subject| self.tried.reached.contains(&subject.through))
    }

    fn finish(mut self) -> Tried {
        let mut suspects: Vec<_> = self.suspects.into_values().collect();
        suspects.sort_by_key(|(unusual_choices, suspect)| (*unusual_choices, suspect.fact, suspect.code.len()));
        self.tried.suspects = suspects.into_iter().map(|(_, suspect)| suspect).take(MOST_SUSPECTS).collect();
        if !self.tried.suspects.is_empty() {
            self.tried.ending = Ending::AtItsSuspects;
        }
        self.tried
    }
}
