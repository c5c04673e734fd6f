//! The pieces that can be taken out of a source. treereduce tells from CUDA's grammar which those are, and edits the text.

use farm_model::shrinking::Texts;
use farm_toolchain::syntax;
use regex::Regex;
use std::{
    collections::{BTreeSet, HashMap},
    sync::LazyLock,
};
use tree_sitter::{Node, Tree};
use treereduce::{Edits, NodeTypes};

/// Any other optional part, such as an argument or a qualifier, is seldom free to go and makes no line shorter.
const KINDS: [&str; 8] =
    ["statement", "declaration", "definition", "preproc_", "_specifier", "_clause", "comment", "instantiation"];

/// By their numbers.
pub(super) type Removed = BTreeSet<usize>;

pub(super) struct Pieces {
    files: Vec<File>,
    /// Each stands before those within it.
    all: Vec<Piece>,
    /// For each name, the smallest piece around each place where it stands, sorted.
    mentions: HashMap<String, Vec<usize>>,
}

struct File {
    name: String,
    text: String,
    tree: Tree,
}

struct Piece {
    file: usize,
    /// Its node's place in the file's tree.
    node: usize,
    parent: Option<usize>,
    /// The first piece after it that is not within it.
    end: usize,
    bytes: usize,
    is_comment: bool,
    declares: Vec<String>,
}

impl Pieces {
    pub fn of(texts: &Texts) -> Self {
        static TYPES: LazyLock<NodeTypes> =
            LazyLock::new(|| NodeTypes::new(tree_sitter_cuda::NODE_TYPES).expect("they are the grammar's"));
        let mut pieces = Self { files: Vec::new(), all: Vec::new(), mentions: HashMap::new() };
        for (name, text) in texts {
            let text = text.replace("\r\n", "\n");
            let tree = syntax::tree_of(&text);
            pieces.add(&tree, &text, &TYPES);
            pieces.files.push(File { name: name.clone(), text, tree });
        }
        pieces.mentions.values_mut().for_each(|mentions| mentions.sort_unstable());
        for piece in (0..pieces.all.len()).rev() {
            if let Some(parent) = pieces.all[piece].parent {
                pieces.all[parent].end = pieces.all[parent].end.max(pieces.all[piece].end);
            }
        }
        pieces
    }

    fn add(&mut self, tree: &Tree, text: &str, types: &NodeTypes) {
        static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[A-Za-z_]\w*").unwrap());
        let mut cursor = tree.walk();
        // The pieces around the cursor, each with its depth.
        let mut around: Vec<(usize, u32)> = Vec::new();
        for index in 1..tree.root_node().descendant_count() {
            cursor.goto_descendant(index);
            let node = cursor.node();
            around.truncate(around.partition_point(|(_, depth)| *depth < cursor.depth()));
            let parent = around.last().map(|(piece, _)| *piece);
            let is_comment = node.kind() == "comment";
            // Such as a function's body or the type of a declaration.
            let is_named_part = || {
                cursor.field_name().is_some_and(|field| field != "alternative")
                    || node.parent().is_some_and(|it| it.kind() == "template_declaration")
            };
            let is_of_a_kind = KINDS.iter().any(|kind| node.kind().contains(kind))
                && !node.kind().contains("parameter")
                && (node.byte_range().len() > 16 || !node.kind().ends_with("_specifier"));
            if is_comment || is_of_a_kind && !is_named_part() && types.optional_node(&node) {
                let declares = declared_by(node).into_iter().map(|name| text[name.byte_range()].to_owned()).collect();
                around.push((self.all.len(), cursor.depth()));
                self.all.push(Piece {
                    file: self.files.len(),
                    node: index,
                    parent,
                    end: self.all.len() + 1,
                    bytes: node.byte_range().len(),
                    is_comment,
                    declares,
                });
            } else if let Some(piece) = parent.filter(|_| {
                node.kind().ends_with("identifier") && node.child_count() == 0 || node.kind() == "preproc_arg"
            }) {
                for word in WORD.find_iter(&text[node.byte_range()]) {
                    self.mentions.entry(word.as_str().into()).or_default().push(piece);
                }
            }
        }
    }

    pub fn comments(&self) -> Removed {
        (0..self.all.len()).filter(|&piece| self.all[piece].is_comment).collect()
    }

    pub fn bytes(&self, piece: usize) -> usize {
        self.all[piece].bytes
    }

    /// Itself, and those around it.
    fn lineage(&self, piece: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(piece), |&piece| self.all[piece].parent)
    }

    pub fn is_gone(&self, piece: usize, removed: &Removed) -> bool {
        self.lineage(piece).any(|it| removed.contains(&it))
    }

    /// The lists of pieces that are left, each of those that have one parent.
    pub fn siblings(&self, removed: &Removed) -> Vec<Vec<usize>> {
        let mut left: Vec<_> = (0..self.all.len()).filter(|&piece| !self.is_gone(piece, removed)).collect();
        left.sort_by_key(|&piece| self.all[piece].parent);
        left.chunk_by(|&one, &other| self.all[one].parent == self.all[other].parent).map(Vec::from).collect()
    }

    /// The pieces in its scope that name what it declares.
    fn users(&self, piece: usize) -> impl Iterator<Item = usize> {
        let own = &self.all[piece];
        // What is in a function is not known outside it, and a member or a namespace's function is.
        let scope =
            own.parent.filter(|&parent| !self.all[parent].declares.is_empty() || self.all[parent].parent.is_some());
        let scope = scope.map_or(0..self.all.len(), |scope| scope..self.all[scope].end);
        let mentions = own.declares.iter().flat_map(move |name| {
            let all = &self.mentions[name];
            &all[all.partition_point(|&it| it < scope.start)..all.partition_point(|&it| it < scope.end)]
        });
        mentions.copied().filter(move |user| !(piece..own.end).contains(user))
    }

    /// Takes out some pieces, with all that cannot do without them and all that only they used.
    pub fn remove_with_dependents(&self, pieces: &[usize], before: &Removed) -> Removed {
        let mut removed = before.clone();
        let mut pending = pieces.to_vec();
        while let Some(piece) = pending.pop() {
            if !self.is_gone(piece, &removed) {
                removed.insert(piece);
                pending.extend(self.users(piece));
            }
        }
        let is_used = |piece: usize, removed: &Removed| self.users(piece).any(|user| !self.is_gone(user, removed));
        // What is declared later can only use what is declared earlier, so one pass from the end finds all.
        for piece in (0..self.all.len()).rev() {
            if !self.all[piece].declares.is_empty()
                && !self.is_gone(piece, &removed)
                && is_used(piece, before)
                && !is_used(piece, &removed)
            {
                removed.insert(piece);
            }
        }
        removed
    }

    /// The sources without those pieces, tidied.
    pub fn without(&self, removed: &Removed) -> Texts {
        let mut texts = Texts::new();
        for (index, file) in self.files.iter().enumerate() {
            let mut cursor = file.tree.walk();
            let mut edits = Edits::new();
            for piece in removed.iter().map(|&piece| &self.all[piece]).filter(|piece| piece.file == index) {
                cursor.goto_descendant(piece.node);
                // A directive holds the end of its line.
                let rest = if file.text[cursor.node().byte_range()].ends_with('\n') { "\n" } else { "" };
                edits = edits.replace(&cursor.node(), rest.into());
            }
            let mut text = Vec::new();
            tree_sitter_edit::render(&mut text, &file.tree, file.text.as_bytes(), &edits).expect("it writes to memory");
            texts.insert(file.name.clone(), tidied(&String::from_utf8_lossy(&text)));
        }
        texts
    }
}

/// The names that a node gives to functions, variables, types and macros. Members are left out: their names are too common.
fn declared_by(node: Node) -> Vec<Node> {
    let mut cursor = node.walk();
    match node.kind() {
        "identifier" | "type_identifier" => vec![node],
        "field_declaration" | "namespace_definition" | "qualified_identifier" => Vec::new(),
        "template_declaration" => node.named_children(&mut cursor).last().map(declared_by).unwrap_or_default(),
        "reference_declarator" | "parenthesized_declarator" => node.named_child(0).map(declared_by).unwrap_or_default(),
        _ => {
            let declarators: Vec<_> = node.children_by_field_name("declarator", &mut cursor).collect();
            declarators.into_iter().chain(node.child_by_field_name("name")).flat_map(declared_by).collect()
        }
    }
}

/// The author's own layout, without the holes. A blank line follows the directives, and each outermost definition.
fn tidied(text: &str) -> String {
    static EMPTY_BRACES: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{\s+\}").unwrap());
    let text = EMPTY_BRACES.replace_all(text, "{}");
    let lines: Vec<_> = text.lines().map(str::trim_end).filter(|line| !matches!(line.trim_start(), "" | ";")).collect();
    let mut tidy = String::new();
    for (index, line) in lines.iter().enumerate() {
        tidy.extend([line, "\n"]);
        let ends_the_directives =
            line.starts_with("#include") && lines.get(index + 1).is_some_and(|next| !next.starts_with('#'));
        if (ends_the_directives || matches!(*line, "}" | "};")) && index + 1 < lines.len() {
            tidy.push('\n');
        }
    }
    tidy
}
