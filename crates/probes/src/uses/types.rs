//! Chooses template arguments, and spells types with them.

use super::{
    choices::Weight,
    pool::{Make, Maker, Specimen},
    roles::{self, Role},
    values,
    writer::{Lacks, Materials, Writer},
};
use crate::declarations::{Declaration, Form, TemplateParameter, last_name, template_name};
use farm_model::text::words;
use regex::Regex;
use std::{
    cmp::Reverse,
    sync::{Arc, LazyLock},
};

/// Such a word of a template parameter's name does not tell its class.
const VAGUE_WORDS: [&str; 9] = ["type", "other", "args", "types", "result", "input", "output", "derived", "base"];
/// The standard library can judge their results.
const FIRST_NUMBERS_OF_A_HUNT: usize = 4;
const MOST_CLASSES: usize = 4;
const SPECIMENS_OF_A_NAMED_CLASS: usize = 4;
const MOST_LIBRARY_TYPES: usize = 8;

impl<'a> Writer<'a> {
    pub fn element(&mut self) -> String {
        if self.element.is_none() {
            let types = self.element_types();
            self.element = Some(self.choose.one_type_of("element", &types));
        }
        let element = self.element.clone().unwrap_or_default();
        self.include_for(&element);
        element
    }

    /// Numbers and objects take turns, so that a short search meets both.
    fn element_types(&mut self) -> Vec<String> {
        let (api, hints) = (self.materials.api, self.materials.hints);
        let mut all: Vec<String> = Vec::new();
        for (place, number) in values::NUMBERS.iter().enumerate() {
            all.extend([number].into_iter().chain(values::OBJECTS.get(place.wrapping_sub(2))).map(|it| it.to_string()));
        }
        let is_a_plain_class = |it: &&&Declaration| {
            it.class().is_some_and(|class| class.arguments.is_none()) && it.template.is_empty() && it.is_public()
        };
        let named = hints
            .names
            .iter()
            .filter_map(|name| api.called(name).iter().find(is_a_plain_class))
            .map(|it| it.qualified());
        let rare = values::RARE_NUMBERS.into_iter().filter(|name| hints.names.contains(*name));
        let built_in = hints.toolkit_types().map(|(name, _)| name).chain(rare).map(String::from);
        all.splice(3..3, built_in.chain(named.take(3)));
        if hints.are_for_a_hunt {
            all.sort_by_key(|name| !values::NUMBERS[..FIRST_NUMBERS_OF_A_HUNT].contains(&name.as_str()));
        }
        if self.is_about_types {
            all.extend(values::OTHER_TYPES.map(String::from));
            let own = self.materials.pool.specimens.values().filter_map(|all| all.first());
            all.extend(
                own.filter(|it| is_spellable(&it.type_name)).map(|it| it.type_name.clone()).take(MOST_LIBRARY_TYPES),
            );
        }
        all
    }

    fn include_for(&mut self, type_name: &str) {
        let of_the_toolkit = self.materials.hints.toolkit_types().filter(|(name, _)| *name == type_name);
        self.code.headers.extend(of_the_toolkit.map(|(_, header)| header.to_owned()));
        for declaration in self.materials.api.named(&template_name(type_name)).first().into_iter() {
            self.name(declaration);
        }
    }

    /// What a template parameter stands for. It is chosen when it is first needed.
    pub fn bound(&mut self, name: &str, parameter: &str) -> Result<Maker, Lacks> {
        if !self.bindings.contains_key(name) {
            let maker = self.maker(name, name, parameter)?;
            self.bindings.insert(name.into(), maker);
        }
        Ok(self.bindings[name].clone())
    }

    /// For a type that only its name says anything about.
    pub fn maker(&mut self, question: &str, type_name: &str, parameter: &str) -> Result<Maker, Lacks> {
        let classes = self.classes_named_like(type_name);
        let guess = roles::guess(type_name, "")
            .or((!classes.is_empty()).then_some(Role::Object))
            .or(roles::guess("", parameter));
        let mut options = vec![guess.unwrap_or(Role::Element)];
        options.extend(roles::ALL.into_iter().filter(|role| Some(*role) != guess.or(Some(Role::Element))));
        let weight = if guess.is_some() { Weight::Repair } else { Weight::Usual };
        let role = options[self.choose.number(&format!("{question} role"), options.len(), weight)];
        let maker = |type_name: String, make| Ok(Maker { type_name, make });
        if matches!(role, Role::Element | Role::Range | Role::Iterator)
            && !self.materials.hints.are_for_a_hunt
            && let Some(specimen) = self.named_in_the_change(question)
        {
            self.code.headers.extend(specimen.code.headers.iter().cloned());
            return maker(specimen.type_name.clone(), Make::Object(specimen));
        }
        match role {
            Role::Element => maker(self.another_element(question), Make::Element),
            Role::Count => maker(self.choose.one_of(&format!("{question} type"), &values::COUNTS).into(), Make::Count),
            Role::Iterator => self.iterator(question, type_name),
            Role::Range => {
                let item = self.element();
                let iterator =
                    self.choose.one_of(&format!("{question} iterator"), &values::ITERATORS).replace("{}", &item);
                maker(format!("user::Range<{iterator}>"), Make::Range { item, iterator })
            }
            Role::Array => {
                let item = self.element();
                maker(format!("{item}[{}]", values::ITEMS.len()), Make::Array { item })
            }
            Role::Functor(likeliest) => {
                let mut functors = values::FUNCTORS.to_vec();
                functors.sort_by_key(|functor| *functor != likeliest);
                let functor = match (guess, likeliest) {
                    (Some(_), "user::Plus") if self.choose.whether(&format!("{question} product")) => "user::Times",
                    _ => {
                        functors[self.choose.number(
                            &format!("{question} functor"),
                            functors.len(),
                            if likeliest == "user::Next" { Weight::Usual } else { Weight::Repair },
                        )]
                    }
                };
                maker(
                    self.choose.one_type_of(&format!("{question} manner"), &values::MANNERS).replace("{}", functor),
                    Make::Functor,
                )
            }
            Role::Object => {
                let classes = if classes.is_empty() { self.likely_classes() } else { classes };
                let specimen = self.specimen(&format!("{question} object"), &classes, "")?;
                self.code.headers.extend(specimen.code.headers.iter().cloned());
                maker(specimen.type_name.clone(), Make::Object(specimen))
            }
        }
    }

    /// An object of a class that the changed lines name, if that is chosen.
    fn named_in_the_change(&mut self, question: &str) -> Option<Arc<Specimen>> {
        let Materials { api, pool, hints } = self.materials;
        let is_a_class =
            |it: &&&Declaration| it.class().is_some() && it.is_public() && !it.is_new && !it.is_of_a_class();
        let named = hints.names.iter().filter_map(|name| api.called(name).iter().find(is_a_class));
        let mut classes: Vec<_> = named.map(|it| it.qualified()).filter(|class| self.has_objects(class)).collect();
        classes.truncate(MOST_CLASSES);
        self.wanted.extend(classes.iter().cloned());
        // The usual one of each class comes first.
        let nth_of_each = |place| classes.iter().filter_map(move |class| pool.specimens.get(class)?.get(place));
        let specimens: Vec<_> = (0..SPECIMENS_OF_A_NAMED_CLASS).flat_map(nth_of_each).collect();
        let choice = self.choose.number(&format!("{question} named"), specimens.len() + 1, Weight::Telling);
        Some(specimens[choice.checked_sub(1)?].clone())
    }

    /// For a type of which nothing is known: the siblings of the subject, as `x_view` is one of `y_view`, or else any.
    fn likely_classes(&self) -> Vec<String> {
        let family = roles::words_in(last_name(&self.subject)).pop().unwrap_or_default();
        let mut classes = self.classes_with_word(&family, usize::MAX);
        let api = self.materials.api;
        classes.retain(|class| *class != self.subject && self.has_objects(class));
        classes.sort_by_key(|class| api.named(class).iter().any(|it| !it.template.is_empty()));
        classes.truncate(MOST_CLASSES);
        classes.extend(self.materials.pool.specimens.keys().cloned());
        classes
    }

    /// The first type without a role is the use's element. Later ones are the same unless chosen otherwise.
    fn another_element(&mut self, question: &str) -> String {
        let is_the_first = self.element.is_none();
        let mut types = vec![self.element()];
        if !is_the_first {
            types.extend(self.element_types());
        }
        let chosen = self.choose.one_of(&format!("{question} type"), &types);
        self.include_for(&chosen);
        chosen
    }

    fn iterator(&mut self, question: &str, type_name: &str) -> Result<Maker, Lacks> {
        let item = self.element();
        if let Some(range) = self.open_range.as_ref().filter(|_| roles::has_word(type_name, "sent sentinel end")) {
            return Ok(Maker { type_name: range.type_name.clone(), make: Make::Iterator { item } });
        }
        let mut own = self.classes_with_word("iterator", usize::MAX);
        own.retain(|class| {
            self.has_objects(class)
                && !class.contains("insert")
                && !class.contains("stream")
                && !class.contains("proclaim")
        });
        self.wanted.extend(own.iter().cloned());
        let pool = &self.materials.pool.specimens;
        let specimens: Vec<_> = own.iter().filter_map(|class| pool.get(class)).collect();
        // The usual one of each class comes first.
        let rest = specimens.iter().flat_map(|all| all.iter().skip(1));
        let specimens: Vec<_> =
            specimens.iter().filter_map(|all| all.first()).chain(rest).take(4 * own.len()).collect();
        // A user's iterators and the library's own take turns.
        let mut options = Vec::new();
        for place in 0..values::ITERATORS.len().max(specimens.len()) {
            let plain = values::ITERATORS.get(place).map(|plain| plain.replace("{}", &item));
            options.extend(plain.map(|type_name| Maker { type_name, make: Make::Iterator { item: item.clone() } }));
            let own = specimens.get(place).map(|&it| it.clone());
            options.extend(own.map(|it| Maker { type_name: it.type_name.clone(), make: Make::Object(it) }));
        }
        let chosen = self.choose.one_type_of(&format!("{question} iterator"), &options);
        if let Make::Object(specimen) = &chosen.make {
            self.code.headers.extend(specimen.code.headers.iter().cloned());
        }
        Ok(chosen)
    }

    /// `extents` for `_Extents`, and `layout_left` for `LayoutPolicy`.
    fn classes_named_like(&self, type_name: &str) -> Vec<String> {
        let mut words = roles::words_in(type_name);
        words.retain(|word| word.len() > 3 && !VAGUE_WORDS.contains(&word.as_str()));
        words
            .iter()
            .map(|word| self.classes_with_word(word, MOST_CLASSES))
            .find(|all| !all.is_empty())
            .unwrap_or_default()
    }

    fn classes_with_word(&self, word: &str, most: usize) -> Vec<String> {
        let classes = self.materials.api.classes_with_word(word);
        let is_exact = |name: &&String| last_name(name).eq_ignore_ascii_case(word);
        let exact: Vec<_> = classes.iter().filter(is_exact).filter(|_| word != "iterator").cloned().collect();
        let mut all = if exact.is_empty() { classes.to_vec() } else { exact };
        all.retain(|name| {
            !name.ends_with("traits") && !name.ends_with("_tag") && (word != "iterator" || name.ends_with("_iterator"))
        });
        all.sort_by_key(|name| {
            Reverse(name.split("::").zip(self.scope.split("::")).take_while(|(a, b)| a == b).count())
        });
        all.truncate(most);
        all
    }

    /// One template argument, or those of a pack.
    pub fn template_arguments(&mut self, parameter: &TemplateParameter) -> Result<Vec<String>, Lacks> {
        if !parameter.is_pack {
            return Ok(vec![self.template_argument(parameter, &parameter.name)?]);
        }
        let names = self.pack(&parameter.name);
        names.iter().map(|name| self.template_argument(parameter, name)).collect()
    }

    /// The names under which the members of a pack are bound. Unless chosen otherwise, all are of one type.
    pub fn pack(&mut self, name: &str) -> Vec<String> {
        let count = self.choose.one_type_of(&format!("{name} count"), &values::PACK_SIZES);
        let is_mixed = count > 1 && self.choose.whether(&format!("{name} mixed"));
        let member = |place: usize| match place {
            1.. if is_mixed && roles::guess(name, "") == Some(Role::Iterator) => format!("{name}#{place}"),
            1.. if is_mixed => {
                let member = format!("{name}#{place}");
                let type_name = values::NUMBERS[place % values::NUMBERS.len()].into();
                self.bindings.insert(member.clone(), Maker { type_name, make: Make::Element });
                member
            }
            _ => name.into(),
        };
        (0..count).map(member).collect()
    }

    fn template_argument(&mut self, parameter: &TemplateParameter, name: &str) -> Result<String, Lacks> {
        let Some(value_type) = &parameter.value_type else { return Ok(self.bound(name, "")?.type_name) };
        let options = match self.enumerators(value_type) {
            Some(enumerators) => enumerators,
            None if value_type == "bool" => words("true false"),
            None => {
                let usual = if roles::has_word(name, "thread block warp") {
                    32
                } else if roles::has_word(name, "i ip index idx") {
                    0
                } else {
                    4
                };
                let sizes = [usual].into_iter().chain(values::CONSTANTS).chain(self.materials.hints.sizes(4096));
                // Many libraries mean "dynamic" by the largest.
                sizes
                    .map(|size| size.to_string())
                    .chain(value_type.contains("long").then(|| "~std::size_t(0)".into()))
                    .collect()
            }
        };
        Ok(self.choose.one_of(&format!("{name} value"), &options))
    }

    pub fn enumerators(&mut self, type_name: &str) -> Option<Vec<String>> {
        let declaration = self.materials.api.type_named(&template_name(type_name), &self.scope)?;
        let Form::Enum { enumerators } = &declaration.form else { return None };
        let name = self.name(declaration);
        (!enumerators.is_empty()).then(|| enumerators.iter().map(|it| format!("{name}::{it}")).collect())
    }

    /// A class, alias, concept or variable with its template arguments.
    pub fn instance(&mut self, declaration: &'a Declaration) -> Result<String, Lacks> {
        self.scope = declaration.scope.clone();
        self.template.extend(&declaration.template);
        let name = self.name(declaration);
        if let Some(pattern) = declaration.class().and_then(|class| class.arguments.as_ref()) {
            return Ok(format!("{name}<{}>", self.spell(pattern)?));
        }
        if declaration.template.is_empty() {
            return Ok(name);
        }
        let required =
            declaration.template.iter().rposition(|it| !it.has_default && !it.is_pack).map_or(0, |last| last + 1);
        let optional = declaration.template[required..].iter().take_while(|it| !it.name.is_empty()).count();
        let has_only_a_pack_left = declaration.template.get(required).is_some_and(|it| it.is_pack);
        let given = required
            + if has_only_a_pack_left {
                1
            } else {
                self.choose.number("template defaults", optional + 1, Weight::Usual)
            };
        let mut arguments = Vec::new();
        for parameter in &declaration.template[..given] {
            arguments.extend(self.template_arguments(parameter)?);
        }
        Ok(format!("{name}<{}>", arguments.join(", ")))
    }

    /// A type as the library has written it, so that it means the same outside the library.
    pub fn spell(&mut self, written: &str) -> Result<String, Lacks> {
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?:::)?\b[A-Za-z_]\w*(?:::\w+)*(?:\.\.\.)?").unwrap());
        let api = self.materials.api;
        let mut text = String::new();
        let mut done = 0;
        for found in NAME.find_iter(written) {
            text += &written[done..found.start()];
            done = found.end();
            let name = found.as_str().trim_end_matches('.');
            let (first, rest) = name.split_at(name.find("::").unwrap_or(name.len()));
            text += &match self.template.iter().rfind(|it| it.name == first).copied() {
                Some(parameter) => self.template_arguments(parameter)?.join(", ") + rest,
                None => match api.type_named(name, &self.scope).or_else(|| api.variable_named(name, &self.scope)) {
                    Some(member)
                        if member.is_of_a_class()
                            && let Some((own, _)) = &self.receiver =>
                    {
                        format!("{}::{name}", own.type_name)
                    }
                    Some(declaration) if !text.ends_with('>') => self.name(declaration),
                    _ => name.into(),
                },
            };
        }
        Ok((text + &written[done..]).replace("typename ", ""))
    }
}

/// Whether a user could write the type as clang has printed it.
pub fn is_spellable(type_name: &str) -> bool {
    let is_private = |name: &str| {
        name.starts_with('_') && !["__int128", "__half", "__nv_bfloat16"].contains(&name)
            || name.contains("detail")
            || ["impl", "internal"].contains(&name)
    };
    let mut names = type_name.split(|c: char| !c.is_alphanumeric() && c != '_');
    !["(lambda", "(anonymous", "(unnamed", "\""].iter().any(|sign| type_name.contains(sign)) && !names.any(is_private)
}
