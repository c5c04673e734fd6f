//! Chooses what to take out next. A try costs a compile, so each round makes many side by side, and the next puts
//! those together that kept the fault.

use super::pieces::{Pieces, Removed};
use farm_model::shrinking::Texts;
use std::collections::{HashSet, VecDeque};

pub(super) struct Attempt {
    removed: Removed,
    /// How many of the promising cuts it puts together. `None` for one new cut.
    joins: Option<usize>,
}

struct Cut {
    pieces: Vec<usize>,
    with_dependents: bool,
}

pub(super) struct Search {
    pieces: Pieces,
    width: usize,
    /// What the smallest version so far is without.
    removed: Removed,
    /// The cuts that this pass has yet to try, the largest first.
    untried: VecDeque<Cut>,
    /// What this pass has tried, each beyond what was gone then.
    tried: HashSet<Removed>,
    /// Each kept the fault by itself.
    promising: Vec<Removed>,
    /// The most of those to put together. It falls while that fails.
    most_joined: usize,
    /// Another pass may then find more.
    has_gained: bool,
}

impl Search {
    pub fn new(pieces: Pieces, width: usize) -> Self {
        Self {
            removed: pieces.comments(),
            pieces,
            width,
            untried: VecDeque::new(),
            tried: HashSet::new(),
            promising: Vec::new(),
            most_joined: usize::MAX,
            has_gained: true,
        }
    }

    pub fn texts(&self, attempt: &Attempt) -> Texts {
        self.pieces.without(&attempt.removed)
    }

    /// Empty once a whole pass has gained nothing.
    pub fn next_round(&mut self) -> Vec<Attempt> {
        loop {
            let mut attempts = self.joined_cuts();
            self.add_new_cuts(&mut attempts);
            if !attempts.is_empty() || !std::mem::take(&mut self.has_gained) {
                return attempts;
            }
            self.begin_pass();
        }
    }

    fn begin_pass(&mut self) {
        let mut groups = Vec::new();
        for siblings in self.pieces.siblings(&self.removed) {
            // A list that would take many rounds is first tried in runs.
            let sizes = std::iter::successors(Some(siblings.len() / self.width), |size| Some(size / 4));
            for size in sizes.take_while(|&size| size >= 4).chain([1]) {
                groups.extend(siblings.chunks(size).map(Vec::from));
            }
        }
        groups.sort_by_cached_key(|group| {
            std::cmp::Reverse(group.iter().map(|&it| self.pieces.bytes(it)).sum::<usize>())
        });
        let cuts = |with_dependents| groups.iter().map(move |pieces| Cut { pieces: pieces.clone(), with_dependents });
        self.untried = cuts(true).chain(cuts(false)).collect();
        self.tried.clear();
    }

    fn joined_cuts(&self) -> Vec<Attempt> {
        let counts = std::iter::successors(Some(self.promising.len().min(self.most_joined)), |count| Some(count / 2));
        let join = |count: usize| {
            let removed = self.promising[..count].iter().flatten().chain(&self.removed).copied().collect();
            Attempt { removed, joins: Some(count) }
        };
        counts.take_while(|&count| count > 0).take(self.width.div_ceil(6)).map(join).collect()
    }

    fn add_new_cuts(&mut self, attempts: &mut Vec<Attempt>) {
        // What may go anyway waits.
        let mut in_doubt: Removed = self.promising.iter().flatten().copied().collect();
        let mut waiting = Vec::new();
        while attempts.len() < self.width
            && let Some(mut cut) = self.untried.pop_front()
        {
            cut.pieces.retain(|&piece| !self.pieces.is_gone(piece, &self.removed));
            if cut.pieces.iter().any(|&piece| self.pieces.is_gone(piece, &in_doubt)) {
                waiting.push(cut);
                continue;
            }
            let removed = match cut.with_dependents {
                true => self.pieces.remove_with_dependents(&cut.pieces, &self.removed),
                false => self.removed.iter().chain(&cut.pieces).copied().collect(),
            };
            if !cut.pieces.is_empty() && self.tried.insert(&removed - &self.removed) {
                in_doubt.extend(&cut.pieces);
                attempts.push(Attempt { removed, joins: None });
            }
        }
        waiting.into_iter().rev().for_each(|cut| self.untried.push_front(cut));
    }

    /// `kept` says of each attempt whether the fault stayed. Gives the one that is now the smallest version.
    pub fn learn(&mut self, attempts: &[Attempt], kept: &[bool]) -> Option<usize> {
        let mut successes: Vec<_> = (0..attempts.len()).filter(|&index| kept[index]).collect();
        let size = |index: &usize| self.texts(&attempts[*index]).values().map(String::len).sum::<usize>();
        successes.sort_by_cached_key(|index| (attempts[*index].joins.is_none(), size(index)));
        let best = successes.first().copied();
        let fewest_joined = attempts.iter().filter_map(|attempt| attempt.joins).min();
        self.most_joined = usize::MAX;
        match (best.and_then(|best| attempts[best].joins), fewest_joined) {
            (Some(count), _) => drop(self.promising.drain(..count)),
            (None, Some(1)) => drop(self.promising.remove(0)),
            (None, Some(count)) => self.most_joined = count / 2,
            (None, None) => {}
        }
        let others = successes.iter().skip(1).map(|&index| &attempts[index]).filter(|attempt| attempt.joins.is_none());
        self.promising.extend(others.map(|attempt| &attempt.removed - &self.removed));
        if let Some(best) = best {
            self.removed.clone_from(&attempts[best].removed);
            self.has_gained = true;
        }
        let (pieces, removed) = (&self.pieces, &self.removed);
        self.promising.retain(|cut| !cut.iter().all(|&piece| pieces.is_gone(piece, removed)));
        best
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    struct Ended {
        text: String,
        rounds: usize,
    }

    fn shrink(source: &str, width: usize, shows: impl Fn(&str) -> bool) -> Ended {
        let mut search = Search::new(Pieces::of(&[("a.cu".to_owned(), source.to_owned())].into()), width);
        let mut ended = Ended { text: source.into(), rounds: 0 };
        loop {
            let attempts = search.next_round();
            if attempts.is_empty() {
                return ended;
            }
            assert!(attempts.len() <= width);
            let texts: Vec<_> = attempts.iter().map(|attempt| search.texts(attempt).remove("a.cu").unwrap()).collect();
            if let Some(best) = search.learn(&attempts, &Vec::from_iter(texts.iter().map(|text| shows(text)))) {
                ended.text.clone_from(&texts[best]);
            }
            ended.rounds += 1;
        }
    }

    #[test]
    fn what_only_a_removed_use_needed_goes_with_it_in_the_same_try() {
        let chain: String = (1..40).map(|n| format!("int f{n}() {{\n  return f{}();\n}}\n", n - 1)).collect();
        let source = format!(
            "// A title\r\n#include <a>\r\n#include <b>\r\nstruct Unused {{ int a; }};\nint f0();\n{chain}\
             template <class T> __global__ void kernel(T* out) {{\n  int idle = 1;\n  *out = bad();\n}}\n\
             int main() {{\n  int x = f39();\n  print(x);\n  kernel<<<1, 1>>>(out);\n}}\n"
        );
        let is_sound = |text: &str| {
            (0..40).all(|n| !text.contains(&format!(" f{n}();\n}}")) || text.contains(&format!("int f{n}()")))
        };
        let ended = shrink(&source, 16, |text| {
            is_sound(text) && ["<b>", "bad()", "<<<"].iter().all(|part| text.contains(part))
        });
        let expected = "#include <b>\n\ntemplate <class T> __global__ void kernel(T* out) {\n  *out = bad();\n}\n\n\
                        int main() {\n  kernel<<<1, 1>>>(out);\n}\n";
        assert_eq!(ended.text, expected);
        assert!(ended.rounds < 10, "{}", ended.rounds);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 40, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        /// Of each pair one statement is needed, so two cuts that each keep the fault can lose it together.
        #[test]
        fn the_result_shows_the_fault_and_no_one_statement_can_go(
            pairs in prop::collection::vec((0..40usize, 0..40usize), 1..6),
            width in 2..20usize,
        ) {
            let source = format!("void f() {{\n{}}}\n", String::from_iter((0..40).map(|n| format!("  step({n});\n"))));
            let has = |text: &str, n: usize| text.contains(&format!("step({n});"));
            let shows = |text: &str| pairs.iter().all(|&(one, other)| has(text, one) || has(text, other));
            let text = shrink(&source, width, shows).text;
            prop_assert!(shows(&text));
            for n in (0..40).filter(|&n| has(&text, n)) {
                let smaller = text.replace(&format!("step({n});"), "");
                prop_assert!(!shows(&smaller), "{} in {}", n, text);
            }
        }
    }
}
