//! Compiles and runs a batch of uses at one revision.

use super::{driver::Clang, precompiled::CODE_FLAGS};
use crate::{
    build::{dependencies::in_tree, lines},
    marks,
    workspace::Workspace,
};
use anyhow::{Context, ensure};
use farm_model::{
    LineTable,
    derived::BASE,
    folders::CASE,
    marks::{ADDRESS, Marks},
    text::{decoded, one_line, words},
};
use farm_probes::uses::{
    code::Use,
    facts::{self, Facts},
    screen,
};
use farm_sandbox::{End, Finished};
use farm_toolchain::marking;
use regex::Regex;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::LazyLock,
    time::{Duration, Instant},
};

/// A compiler tells of an error that several uses share only once each time. After so many, the rest is halved.
const COMPILES_BEFORE_HALVING: usize = 3;
const SECONDS: u32 = 60;
const ASAN_OPTIONS: &str = "detect_leaks=0:detect_stack_use_after_return=0:symbolize=0:handle_segv=0:handle_sigbus=0:handle_sigfpe=0:\
                            allocator_may_return_null=1:max_allocation_size_mb=256:max_malloc_fill_size=4096";
/// What memory holds before it is written, in the first run and in the one that tells what depends on that.
const FILLS: [u8; 2] = [0x5a, 0xc3];

pub(super) struct Bench<'b, 'w> {
    pub workspace: &'b mut Workspace<'w>,
    pub clang: &'b Clang,
    /// The numbers in the change.
    pub numbers: &'b [f64],
    pub deadline: Instant,
    /// It is empty if no lines are to be traced.
    pub marks: Marks,
}

#[derive(Default)]
pub(super) struct Screened {
    /// By use, for those that compile.
    pub facts: BTreeMap<usize, Facts>,
    pub errors: BTreeMap<usize, String>,
    /// Some use needs a symbol that no library has.
    pub lacks_symbols: bool,
    /// The lines of the tree that became code, and those whose templates were instantiated.
    pub code: LineTable,
    pub instantiated: LineTable,
    /// Those that its programs can set.
    pub marks: BTreeSet<u32>,
    /// The programs that were built, by their names.
    pub programs: Vec<String>,
}

/// How far uses are taken, and what is learnt of the code that they reach.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Look {
    Parse,
    ParseForTemplates,
    Run,
    /// Its programs do not replace those of the uses whose twins these are.
    RunTwins,
    RunForLines,
    RunForLinesAndTemplates,
}

impl Look {
    fn runs(self) -> bool {
        !matches!(self, Self::Parse | Self::ParseForTemplates)
    }

    fn tells_lines(self) -> bool {
        matches!(self, Self::RunForLines | Self::RunForLinesAndTemplates)
    }

    fn tells_templates(self) -> bool {
        matches!(self, Self::ParseForTemplates | Self::RunForLinesAndTemplates)
    }
}

impl Bench<'_, '_> {
    async fn run(&mut self, command: Vec<String>, env: Option<(String, String)>) -> anyhow::Result<Finished> {
        let left = self.deadline.saturating_duration_since(Instant::now()).as_secs() as u32;
        let mut spec = self.clang.spec(self.workspace, command, SECONDS.min(left + 15));
        spec.env.extend(env);
        self.workspace.run_unlogged(&spec).await
    }

    /// Compiles the part of each program that holds no use. `further_rounds` have their inputs at the edges.
    pub async fn prepare(&mut self, further_rounds: u32) -> anyhow::Result<()> {
        self.workspace.write("main.cpp", screen::MAIN.as_bytes())?;
        let count = self.marks.count();
        let flags = format!(
            "-std=c++17 -I{CASE} -DFARM_ADDRESS={ADDRESS} -DFARM_MARK_COUNT={count} \
             -DFARM_FURTHER_ROUNDS={further_rounds} -c main.cpp"
        );
        let finished = self.run([self.clang.command(), words(&flags)].concat(), None).await?;
        ensure!(
            finished.end == End::Exited(0),
            "clang cannot compile the farm's own code: {}",
            one_line(&finished.output, 300)
        );
        Ok(())
    }

    pub async fn screen(&mut self, tree: &str, uses: BTreeMap<usize, &Use>, look: Look) -> anyhow::Result<Screened> {
        let mut screened = Screened::default();
        let mut parts = vec![(uses, 0)];
        while let Some((mut part, compiles)) = parts
            .pop()
            .filter(|(_, compiles)| *compiles == 0 || Instant::now() < self.deadline + Duration::from_secs(5))
        {
            if part.is_empty() {
                continue;
            }
            let Some(mut errors) = self.compile(tree, &part, look).await? else {
                screened.facts.extend(part.keys().map(|&number| (number, Facts::default())));
                if self.marks_lines(look) {
                    screened.marks.extend(self.mark_and_assemble(tree).await?);
                }
                let must_run = look.runs() && part.values().any(|code| code.runs());
                if !must_run
                    || self.link_and_run(if look == Look::RunTwins { "twins" } else { tree }, &mut screened).await?
                {
                    self.add_reach(tree, look, &mut screened)?;
                } else if tree == BASE {
                    // A use that cannot be run shows too little to count.
                    screened.facts.retain(|number, _| !part.contains_key(number));
                }
                continue;
            };
            errors.retain(|number, _| part.remove(number).is_some());
            let must_halve = errors.is_empty() || compiles + 1 >= COMPILES_BEFORE_HALVING;
            screened.errors.extend(errors);
            if let Some(&middle) = part.keys().nth(part.len() / 2).filter(|_| must_halve && part.len() > 1) {
                parts.extend([(part.split_off(&middle), 1), (part, 1)]);
            } else if !must_halve || compiles < 2 * COMPILES_BEFORE_HALVING {
                parts.push((part, compiles + 1));
            }
        }
        Ok(screened)
    }

    /// One parse. A use with no error of its own is taken to work, though it may share another's.
    pub async fn glance(&mut self, tree: &str, uses: &BTreeMap<usize, &Use>) -> anyhow::Result<Screened> {
        let errors = self.compile(tree, uses, Look::Parse).await?;
        let was_cut_short = errors.as_ref().is_some_and(BTreeMap::is_empty);
        let errors = errors.unwrap_or_default();
        let working = uses.keys().filter(|number| !errors.contains_key(number) && !was_cut_short);
        Ok(Screened {
            facts: working.map(|&number| (number, Facts::default())).collect(),
            errors,
            ..Screened::default()
        })
    }

    /// `None` if all compile, and else the errors that can be traced.
    async fn compile(
        &mut self,
        tree: &str,
        uses: &BTreeMap<usize, &Use>,
        look: Look,
    ) -> anyhow::Result<Option<BTreeMap<usize, String>>> {
        self.workspace
            .replace("uses.cu", screen::unit(uses.iter().map(|(&number, &code)| (number, code))).as_bytes())?;
        let action = match look.runs() {
            true if self.marks_lines(look) => "-S -o uses.s",
            true => "-c -o uses.o",
            false => "-fsyntax-only",
        };
        let mut rest = format!("{CODE_FLAGS} -Xclang -include-pch -Xclang {tree}.pch {action} uses.cu");
        if look.tells_templates() {
            // The driver drops these where it writes no object.
            rest += " -Xclang -ftime-trace=trace.json -Xclang -ftime-trace-granularity=0 -Xclang -ftime-trace-verbose";
        }
        let finished = self.run([self.clang.compiler(self.workspace, tree), words(&rest)].concat(), None).await?;
        Ok((finished.end != End::Exited(0)).then(|| screen::errors(&finished.output)))
    }

    fn marks_lines(&self, look: Look) -> bool {
        look.tells_lines() && self.marks.count() > 0
    }

    async fn mark_and_assemble(&mut self, tree: &str) -> anyhow::Result<BTreeSet<u32>> {
        let root = self.workspace.path(tree).canonicalize()?;
        let assembly = self.workspace.read_text("uses.s").context("clang wrote no assembly")?;
        let marks_of = |named: &str| marks::of_file(self.workspace, &root, &self.marks, named);
        let marked = marking::in_assembly(&assembly, std::env::consts::ARCH, &marks_of);
        self.workspace.replace("uses.s", marked.text.as_bytes())?;
        self.workspace.discard("uses.o")?;
        self.run([self.clang.command(), words("-gdwarf-4 -c uses.s")].concat(), None).await?;
        Ok(marked.marks)
    }

    fn add_reach(&self, tree: &str, look: Look, screened: &mut Screened) -> anyhow::Result<()> {
        static TEMPLATE: LazyLock<regex::bytes::Regex> =
            LazyLock::new(|| regex::bytes::Regex::new(r#"(?-u)"file":"([^"]+)","line":([0-9]+)"#).unwrap());
        let root = self.workspace.path(tree).canonicalize()?;
        let read = |name, is_wanted: bool| is_wanted.then(|| self.workspace.read(name)).flatten().unwrap_or_default();
        let mut instantiated: BTreeMap<PathBuf, BTreeSet<u32>> = BTreeMap::new();
        for found in TEMPLATE.captures_iter(&read("trace.json", look.tells_templates())) {
            instantiated
                .entry(PathBuf::from(&*decoded(&found[1])))
                .or_default()
                .extend(decoded(&found[2]).parse::<u32>());
        }
        let code = lines::of(&read("uses.o", look.tells_lines()));
        for (table, found) in [(&mut screened.code, code), (&mut screened.instantiated, instantiated)] {
            for (path, lines) in
                found.into_iter().filter_map(|(path, lines)| Some((in_tree(self.workspace, &root, path)?, lines)))
            {
                table.entry(path).or_default().extend(lines);
            }
        }
        Ok(())
    }

    /// False if they do not link, or the program ends before its first use.
    async fn link_and_run(&mut self, name: &str, screened: &mut Screened) -> anyhow::Result<bool> {
        static UNDEFINED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"undefined reference to `(\w+)'").unwrap());
        let program = format!("./{name}-{}", screened.programs.len());
        let mut command =
            [self.clang.command(), words(&format!("-fsanitize=address -shared-libasan main.o uses.o -o {program}"))]
                .concat();
        command.extend(self.clang.search_paths().chain(self.workspace.toolkit.library_flags()));
        command.extend(words("-Wl,--as-needed -lcudart -pthread -Wl,--no-demangle"));
        let mut linked = self.run(command.clone(), None).await?;
        if linked.end != End::Exited(0) {
            // Only the uses that call such a function are to fail.
            screened.lacks_symbols = true;
            let missing: BTreeSet<_> =
                UNDEFINED.captures_iter(&linked.output).map(|found| found[1].to_owned()).collect();
            command.extend(missing.iter().map(|symbol| format!("-Wl,--defsym={symbol}=farm_missing_symbol")));
            linked = self.run(command, None).await?;
        }
        if linked.end != End::Exited(0) {
            self.workspace.note(&format!("the uses do not link: {}", one_line(&linked.output, 600)));
            return Ok(false);
        }
        let all = self.facts_of(&program, FILLS[0]).await?;
        let has_run = !all.is_empty();
        for (number, facts) in all {
            screened.facts.entry(number).and_modify(|known| *known = facts);
        }
        screened.programs.push(program);
        Ok(has_run)
    }

    /// Runs the programs again, and forgets what depends on memory that nobody has written.
    pub async fn keep_steady_rounds(&mut self, screened: &mut Screened) -> anyhow::Result<()> {
        let mut again = BTreeMap::new();
        for program in &screened.programs {
            again.extend(self.facts_of(program, FILLS[1]).await?);
        }
        screened.facts.iter_mut().for_each(|(number, facts)| facts.keep_steady_rounds(again.get(number)));
        Ok(())
    }

    async fn facts_of(&mut self, program: &str, fill: u8) -> anyhow::Result<BTreeMap<usize, Facts>> {
        self.workspace.discard("facts")?;
        let command =
            [program.to_owned(), fill.to_string()].into_iter().chain(self.numbers.iter().map(f64::to_string)).collect();
        let ran =
            self.run(command, Some(("ASAN_OPTIONS".into(), format!("{ASAN_OPTIONS}:malloc_fill_byte={fill}")))).await?;
        if ran.end != End::Exited(0) {
            self.workspace.note(&format!("the uses have not all run: {:?} {}", ran.end, one_line(&ran.output, 600)));
        }
        Ok(facts::read(&self.workspace.read_text("facts").unwrap_or_default()))
    }
}
