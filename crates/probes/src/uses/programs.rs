//! Writes a use out as a program of its own, which fails if the use has lost one fact.

use super::{
    code::{Use, named},
    facts::Loss,
    screen::{locations, observations},
    twins::{self, Mismatch, Symptom},
};
use crate::{declarations::Place, probe_case::PROBE_FILE};
use farm_model::{
    derived::{DerivedUse, Fact, KernelRounds, KernelUse, Language, Runs},
    symbols::{names_a_narrow_float, without_template_arguments},
};
use std::collections::BTreeSet;

/// What makes the host's compiler end a program at undefined behaviour.
pub const SANITIZERS: [&str; 3] =
    ["-Xcompiler=-fsanitize=address", "-Xcompiler=-fsanitize=undefined", "-Xcompiler=-fno-sanitize-recover=all"];
/// Lets a kernel call `std::move`.
const FOR_KERNELS: &str = "--expt-relaxed-constexpr";

/// Whose use it is.
pub struct Origin<'a> {
    pub subject: &'a str,
    pub through: &'a str,
    pub flags: &'a [String],
}

/// What a program does after its set-up, and what a reader is shown of that.
struct Ending {
    fact: Fact,
    statements: Vec<String>,
    shown: Vec<String>,
}

pub fn of_loss(code: &Use, loss: &Loss, origin: Origin) -> DerivedUse {
    let inputs = match loss {
        Loss::Value { inputs, .. } | Loss::End { inputs, .. } | Loss::Lifetimes { inputs } => inputs,
        _ => "",
    };
    let mut setup = code.fixed_setup(inputs);
    if *loss == Loss::Constant {
        let lines = setup.drain(..).chain([format!("(void)({});", named(&code.subject)), "return 0;".into()]);
        let body: String = lines.map(|line| format!("  {line}\n")).collect();
        setup = format!("constexpr int constant = [] {{\n{body}}}();").lines().map(String::from).collect();
    }
    let Ending { fact, statements, shown } = ending(code, loss, origin.subject);
    let program_with = |statements: &[String]| {
        let body = indented(&[&setup[..], statements].concat());
        let function = match code.place {
            Place::Device => format!("__global__ void use() {{\n{body}}}\n"),
            _ if fact == Fact::Lifetimes => {
                format!("void use() {{\n{body}}}\n\nint main() {{\n  use();\n  farm::expect_no_objects();\n}}\n")
            }
            _ => format!("int main() {{\n{body}}}\n"),
        };
        includes(&code.headers, &function) + &code.definitions + &function
    };
    let may_be_plain = matches!(fact, Fact::WellFormed | Fact::RunsToItsEnd) && shown != statements;
    let program = program_with(if may_be_plain { &shown } else { &statements });
    let fuller_program = may_be_plain.then(|| program_with(&statements));
    let mut flags = origin.flags.to_vec();
    flags.extend(
        SANITIZERS.iter().filter(|_| matches!(loss, Loss::End { is_an_assertion: false, .. })).map(|it| it.to_string()),
    );
    flags.extend((code.place == Place::Device).then(|| FOR_KERNELS.into()));
    let cause = match loss {
        Loss::Compile(error) => without_template_arguments(error.split('\'').next().unwrap_or_default()),
        _ => format!("{fact:?} of {}", origin.subject),
    };
    DerivedUse {
        subject: origin.subject.into(),
        fact,
        code: code.definitions.clone() + &[setup, shown].concat().join("\n"),
        program,
        fuller_program,
        flags,
        more_headers: Vec::new(),
        language: Language::Cuda,
        taken_from: None,
        through: origin.through.into(),
        cause,
    }
}

/// A program that holds a use against its twin. `fact` says which kind of twin that is.
pub fn of_mismatch(code: &Use, twin: &Use, fact: Fact, mismatch: &Mismatch, origin: Origin) -> DerivedUse {
    let inputs = mismatch.inputs.clone();
    let Symptom::Value { place, own, twin: expected } = &mismatch.symptom else {
        return DerivedUse {
            fact: Fact::Sound,
            ..of_loss(code, &Loss::End { inputs, is_an_assertion: false }, origin)
        };
    };
    let what = place.checked_sub(1).and_then(|it| code.observed.get(it)).map(|it| named(it));
    let block = |code: &Use, last: String| {
        let mut lines = code.fixed_setup(&inputs);
        lines.extend([format!("farm::Seen seen; {}", locations(code)), observations(code).swap_remove(0)]);
        lines.extend(what.iter().map(|what| format!("seen.clear(); seen, {what};")).chain([last]));
        format!("{{\n{}}}", indented(&lines))
    };
    let body = [
        "std::string expected;".into(),
        block(twin, "expected = seen.text();".into()),
        block(code, format!("seen.expect({:?}, expected.c_str());", format!("the result of {}", origin.subject))),
    ];
    let function = format!("int main() {{\n{}}}\n", indented(&body));
    let is_used = |header: &&str| code.headers.iter().any(|own| own.contains(header));
    let (standard, others): (Vec<_>, Vec<_>) = twins::STANDARD_HEADERS.into_iter().partition(is_used);
    let headers = code.headers.iter().cloned().chain(standard.into_iter().chain(["string"]).map(String::from));
    let elsewhere = if fact == Fact::AsInTheStandard { "with std::" } else { "at compile time" };
    let remark = format!("// {own}, and {expected} {elsewhere}");
    let shown = match what {
        None => format!("{};  {remark}", named(&code.subject)),
        Some(what) if what.starts_with("result") => {
            format!("auto result = {};\n{what};  {remark}", named(&code.subject))
        }
        Some(what) => format!("{};\n{what};  {remark}", named(&code.subject)),
    };
    DerivedUse {
        subject: origin.subject.into(),
        fact,
        code: [code.fixed_setup(&inputs), vec![shown]].concat().join("\n"),
        program: includes(&headers.collect(), &function) + &function,
        fuller_program: None,
        flags: origin.flags.into(),
        more_headers: others.into_iter().map(String::from).collect(),
        language: Language::Cuda,
        taken_from: None,
        through: origin.through.into(),
        cause: format!("{fact:?} of {}", origin.subject),
    }
}

/// For a header that compiles only at base.
pub fn of_header(header: &str, error: &str, origin: Origin) -> DerivedUse {
    let code = format!("#include <{header}>");
    DerivedUse {
        subject: format!("<{header}>"),
        fact: Fact::WellFormed,
        program: format!("{code}\n\nint main() {{}}\n"),
        fuller_program: None,
        code,
        flags: origin.flags.into(),
        more_headers: Vec::new(),
        language: Language::Cuda,
        taken_from: None,
        through: origin.through.into(),
        cause: error.into(),
    }
}

fn ending(code: &Use, loss: &Loss, name: &str) -> Ending {
    let subject = named(&code.subject);
    let type_name = if code.is_a_type { subject.clone() } else { format!("decltype(({subject}))") };
    let alone = |fact, statement: String| Ending { fact, statements: vec![statement.clone()], shown: vec![statement] };
    let asserted = |fact, condition: String, what: String| Ending {
        fact,
        statements: vec![format!(
            "static_assert({condition}, \"{} {}\");",
            name.replace('"', ""),
            what.replace('"', "")
        )],
        shown: vec![format!("static_assert({condition});")],
    };
    let carried_out = |fact, count: usize| {
        let mut statements = vec![format!("farm::Seen seen; {}", locations(code)).trim_end().to_owned()];
        statements.extend(observations(code).into_iter().take(count));
        Ending { fact, statements, shown: vec![format!("{subject};")] }
    };
    match loss {
        Loss::Compile(_) | Loss::Link if code.is_a_type => {
            alone(Fact::WellFormed, format!("using type = {subject};\n(void)std::is_empty<type>::value;"))
        }
        Loss::Compile(_) if !code.runs() => alone(Fact::WellFormed, format!("{subject};")),
        Loss::Compile(_) => carried_out(Fact::WellFormed, usize::MAX),
        Loss::Link => carried_out(Fact::Links, usize::MAX),
        Loss::Type { at_base } => asserted(
            Fact::Type,
            format!("std::is_same_v<{type_name}, {at_base}>"),
            format!("no longer has the type {at_base}"),
        ),
        Loss::Reference => {
            asserted(Fact::Type, format!("std::is_lvalue_reference_v<{type_name}>"), "is no longer a reference".into())
        }
        Loss::Trait(lost) => asserted(
            Fact::Trait,
            format!("std::is_{lost}_v<{type_name}>"),
            format!("is no longer {}", lost.replace('_', " ")),
        ),
        Loss::Noexcept => asserted(Fact::Noexcept, format!("noexcept({subject})"), "is no longer noexcept".into()),
        Loss::Constant => Ending { fact: Fact::Constant, statements: Vec::new(), shown: Vec::new() },
        Loss::ConstantForAnyObject => alone(Fact::Constant, format!("constexpr auto constant = {subject};")),
        Loss::End { .. } => carried_out(Fact::RunsToItsEnd, usize::MAX),
        Loss::Lifetimes { .. } => carried_out(Fact::Lifetimes, usize::MAX),
        Loss::Value { place, at_base, .. } => {
            let mut ending = carried_out(Fact::Value, 1);
            let is_plain = |c: char| c.is_ascii_alphanumeric() || " .+-@&[]".contains(c);
            let expected = at_base.replace(|c| !is_plain(c), "");
            let what = place.checked_sub(1).and_then(|it| code.observed.get(it)).map(|it| named(it));
            ending.statements.extend(what.iter().map(|what| format!("seen.clear(); seen, {what};")));
            ending.statements.push(format!(
                "seen.expect({:?}, \"{expected}\");",
                what.as_ref().map_or(format!("the result of {name}"), |it| format!("after {name}, {it}"))
            ));
            ending.shown = match what {
                None => vec![format!("{subject};  // {expected} at base")],
                Some(what) if what.starts_with("result") => {
                    vec![format!("auto result = {subject};"), format!("{what};  // {expected} at base")]
                }
                Some(what) => vec![format!("{subject};"), format!("{what};  // {expected} at base")],
            };
            ending
        }
    }
}

fn indented(lines: &[String]) -> String {
    lines.iter().flat_map(|line| line.lines()).map(|line| format!("  {line}\n")).collect()
}

/// The farm's own headers come last, and only if the code needs them.
fn includes(headers: &BTreeSet<String>, code: &str) -> String {
    let own = match () {
        () if code.contains("farm::") => Some("farm/use.h"),
        () if code.contains("user::") => Some("farm/user.h"),
        () => None,
    };
    let standard =
        ["iterator", "type_traits", "utility"].into_iter().filter(|_| own.is_none() && code.contains("std::"));
    let all = headers.iter().map(String::as_str).chain(own).chain(standard);
    all.map(|header| format!("#include <{header}>\n")).collect::<String>() + "\n"
}

/// `inputs` are those of a round that has ended well.
pub fn for_a_gpu(code: &Use, runs: Runs, inputs: &str, origin: Origin) -> KernelUse {
    let code = &match code.on_a_gpu.clone() {
        Some(subject) => Use { subject, setup: Vec::new(), ..code.clone() },
        None => code.clone(),
    };
    let setup = code.fixed_setup(inputs);
    let shown = format!("{};", named(&code.subject));
    let mut rest = vec![shown.clone()];
    if runs != Runs::InAKernel {
        rest = observations(code);
        rest.splice(1..1, (runs == Runs::OnTheHost).then(|| "cudaDeviceSynchronize();".into()));
        rest.insert(0, locations(code));
    }
    KernelUse {
        subject: origin.subject.into(),
        through: origin.through.into(),
        headers: code.headers.clone(),
        code: code.definitions.clone() + &[setup.clone(), vec![shown]].concat().join("\n"),
        definitions: code.definitions.clone(),
        body: indented(&[setup, rest].concat()),
        runs,
        rounds: KernelRounds::default(),
    }
}

/// A use that must give the same in a kernel as on the host, for each of these sets of inputs.
pub fn for_many_inputs(code: &Use, rounds: KernelRounds, origin: Origin) -> KernelUse {
    let open: Vec<_> = code.setup.iter().chain([&code.subject]).map(|text| named(text)).collect();
    KernelUse {
        code: open.join("\n") + ";",
        body: indented(&[code.given_setup(), vec![locations(code)], observations(code)].concat()),
        rounds,
        ..for_a_gpu(code, Runs::InAKernelAndOnTheHost, "", origin)
    }
}

/// With only one of its sets of inputs.
pub fn in_one_round(kernel: &KernelUse, round: usize) -> Option<KernelUse> {
    let inputs = kernel.rounds.all().nth(round)?;
    let code = Use { setup: vec![kernel.code.clone()], ..Use::default() }.fixed_setup(inputs).concat();
    Some(KernelUse {
        code,
        rounds: KernelRounds { sure: vec![inputs.clone()], doubtful: Vec::new() },
        ..kernel.clone()
    })
}

/// The text comes from a program that ran the revision's code.
fn plain_numbers(inputs: &str) -> String {
    inputs.trim().replace(|c: char| !c.is_ascii_alphanumeric() && !" .+-".contains(c), "")
}

/// What such a program prints for one of its uses.
pub fn number_in_a_program(number: usize) -> String {
    format!("use-{number}")
}

/// At the edges, a fused multiplication and addition may be finite where the host's two steps overflow.
pub fn flags_for_kernels(uses: &[&KernelUse]) -> Vec<String> {
    let unfused = uses.iter().any(|it| !it.rounds.is_empty()).then_some("--fmad=false");
    [FOR_KERNELS].into_iter().chain(unfused).map(String::from).collect()
}

/// A program that runs each use with a GPU. Its errors are traced as a batch's are.
pub fn in_kernels(uses: &[&KernelUse]) -> String {
    let headers = uses.iter().flat_map(|it| it.headers.iter().cloned()).chain(["farm/use_gpu.cuh".into()]).collect();
    let mut text = includes(&headers, "farm::");
    // Each of the first starts a process, which must be done before CUDA is.
    let mut on_the_host = String::new();
    let mut in_a_kernel = String::new();
    for (number, KernelUse { subject, body, runs, definitions, rounds, .. }) in uses.iter().enumerate() {
        if uses.len() > 1 {
            text += &format!("#line 1 \"{PROBE_FILE}{number}\"\n");
        }
        let name = number_in_a_program(number);
        let space = match runs {
            Runs::InAKernel => "__device__ ",
            Runs::InAKernelAndOnTheHost => "__host__ __device__ ",
            Runs::OnTheHost => "",
        };
        let inputs = if rounds.is_empty() { "" } else { "farm::Inputs inputs;\n" };
        text += &format!(
            "{definitions}struct Use{number} {{\n{inputs}{space}void operator()(farm::Seen& seen) {{\n{body}}}\n}};\n"
        );
        if *runs == Runs::OnTheHost {
            on_the_host += &format!("  is_right &= farm::print_result<Use{number}>({name:?}, {subject:?});\n");
            continue;
        }
        text += &format!("template __global__ void farm::run_in_a_kernel(Use{number}, farm::Seen*);\n\n");
        if !rounds.is_empty() {
            let tolerance =
                if names_a_narrow_float(body) { twins::ROUNDING_OF_NARROW_FLOATS } else { twins::ROUNDING[0] };
            let rounds: Vec<_> = rounds.all().map(|inputs| format!("{:?}", plain_numbers(inputs))).collect();
            in_a_kernel += &format!(
                "  is_right &= farm::agrees_with_the_host<Use{number}>({name:?}, {subject:?}, {tolerance}, {{{}}});\n",
                rounds.join(", ")
            );
        } else if *runs == Runs::InAKernelAndOnTheHost {
            in_a_kernel +=
                &format!("  is_right &= farm::is_the_same_in_a_kernel<Use{number}>({name:?}, {subject:?});\n");
        }
    }
    let start_cuda = "  is_right &= cudaFree(nullptr) == cudaSuccess;\n";
    text + &format!(
        "int main() {{\n  bool is_right = true;\n{on_the_host}{start_cuda}{in_a_kernel}  return !is_right;\n}}\n"
    )
}
