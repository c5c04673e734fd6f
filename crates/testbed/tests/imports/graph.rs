//! Which files of a crate import which.

use proc_macro2::{TokenStream, TokenTree};
use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};
use syn::visit::{self, Visit};

/// The names that follow `crate`, such as `["plan", "bisect"]`.
type ModulePath = Vec<String>;

/// Each file, by its path below `src`, with the other files that it imports.
pub struct Graph(pub BTreeMap<String, BTreeSet<String>>);

impl Graph {
    /// Follows `mod` from the root file, such as `lib.rs`. Code under `#[cfg(test)]` does not count.
    pub fn read(src: &Path, root: &str) -> Self {
        let mut reader =
            Reader { src, file: root.into(), module: Vec::new(), files: BTreeMap::new(), mentions: Vec::new() };
        reader.read_file();
        let mut imports: BTreeMap<_, _> = reader.files.values().map(|file| (file.clone(), BTreeSet::new())).collect();
        for mention in &reader.mentions {
            if let Some(file) = mention.file_among(&reader.files).filter(|file| **file != mention.file) {
                imports.entry(mention.file.clone()).or_default().insert(file.clone());
            }
        }
        Self(imports)
    }

    /// The shortest circle through each file that is in one. A circle starts and ends with the same file.
    pub fn circles(&self) -> Vec<Vec<&str>> {
        let mut circles: Vec<Vec<&str>> = Vec::new();
        for file in self.0.keys() {
            if !circles.iter().any(|circle| circle.contains(&file.as_str())) {
                circles.extend(self.shortest_circle(file));
            }
        }
        circles
    }

    fn shortest_circle<'a>(&'a self, start: &'a str) -> Option<Vec<&'a str>> {
        let mut seen = BTreeSet::new();
        let mut routes = std::collections::VecDeque::from([vec![start]]);
        while let Some(route) = routes.pop_front() {
            for next in &self.0[route[route.len() - 1]] {
                let longer = [&route[..], &[next.as_str()]].concat();
                if next == start {
                    return Some(longer);
                }
                if seen.insert(next) {
                    routes.push_back(longer);
                }
            }
        }
        None
    }
}

/// A path as the code spells it, and where it stands.
struct Mention {
    file: String,
    module: ModulePath,
    names: Vec<String>,
}

impl Mention {
    /// The file of the longest module that the path starts with. `None` for a path that leads out of the crate.
    fn file_among<'a>(&self, files: &'a BTreeMap<ModulePath, String>) -> Option<&'a String> {
        let first = self.names.first()?;
        let is_child = files.contains_key(&[&self.module[..], std::slice::from_ref(first)].concat());
        if !is_child && !matches!(first.as_str(), "crate" | "self" | "super") {
            return None;
        }
        let mut path = self.module.clone();
        for name in &self.names {
            match name.as_str() {
                "crate" => path.clear(),
                "self" => {}
                "super" => path.truncate(path.len().saturating_sub(1)),
                _ => path.push(name.clone()),
            }
        }
        (0..=path.len()).rev().find_map(|length| files.get(&path[..length]))
    }
}

struct Reader<'a> {
    src: &'a Path,
    file: String,
    module: ModulePath,
    /// The file of each module. An inline module has that of its parent.
    files: BTreeMap<ModulePath, String>,
    mentions: Vec<Mention>,
}

impl Reader<'_> {
    fn read_file(&mut self) {
        let path = self.src.join(&self.file);
        let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let syntax = syn::parse_file(&text).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        self.files.insert(self.module.clone(), self.file.clone());
        self.visit_file(&syntax);
    }

    fn mention(&mut self, names: Vec<String>) {
        self.mentions.push(Mention { file: self.file.clone(), module: self.module.clone(), names });
    }

    /// Outside `use`, a lone name is a variable or a type, even if a module has that name too.
    fn mention_in_code(&mut self, names: Vec<String>) {
        if names.len() > 1 {
            self.mention(names);
        }
    }

    fn read_use(&mut self, start: &[String], tree: &syn::UseTree) {
        let with = |name: &syn::Ident| [start, &[name.to_string()]].concat();
        match tree {
            syn::UseTree::Path(path) => self.read_use(&with(&path.ident), &path.tree),
            syn::UseTree::Name(name) => self.mention(with(&name.ident)),
            syn::UseTree::Rename(rename) => self.mention(with(&rename.ident)),
            syn::UseTree::Glob(_) => self.mention(start.to_vec()),
            syn::UseTree::Group(group) => group.items.iter().for_each(|item| self.read_use(start, item)),
        }
    }

    /// The arguments of a macro have no grammar, so this looks for names joined by `::`.
    fn read_tokens(&mut self, tokens: TokenStream) {
        let mut names = Vec::new();
        let mut colons = 0;
        for token in tokens {
            if matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ':') {
                colons += 1;
                continue;
            }
            if colons != 2 || !matches!(token, TokenTree::Ident(_)) {
                self.mention_in_code(std::mem::take(&mut names));
            }
            colons = 0;
            match token {
                TokenTree::Ident(name) => names.push(name.to_string()),
                TokenTree::Group(group) => self.read_tokens(group.stream()),
                _ => {}
            }
        }
        self.mention_in_code(names);
    }
}

fn is_for_tests(attributes: &[syn::Attribute]) -> bool {
    let mut lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    lists.any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

impl Visit<'_> for Reader<'_> {
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if is_for_tests(&item.attrs) {
            return;
        }
        self.module.push(item.ident.to_string());
        if item.content.is_some() {
            self.files.insert(self.module.clone(), self.file.clone());
            visit::visit_item_mod(self, item);
        } else {
            let name = self.module.join("/");
            let is_folder = self.src.join(&name).join("mod.rs").exists();
            let file = if is_folder { format!("{name}/mod.rs") } else { format!("{name}.rs") };
            let parent = std::mem::replace(&mut self.file, file);
            self.read_file();
            self.file = parent;
        }
        self.module.pop();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if item.leading_colon.is_none() && !is_for_tests(&item.attrs) {
            self.read_use(&[], &item.tree);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.leading_colon.is_none() {
            self.mention_in_code(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.read_tokens(call.tokens.clone());
    }

    /// `pub(in crate::plan)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}
