//! Lists a library's declarations through libclang. This parses the revision's code, and so runs as a program of its
//! own in the sandbox.

use anyhow::{Context, bail};
use clang::{
    Accessibility, Availability, Entity, EntityKind as Kind, PrintingPolicyFlag, diagnostic::Severity,
    source::SourceLocation,
};
use farm_model::{derived::Span, symbols::without_versions, text::one_line};
use farm_probes::declarations::{
    Class, Declaration, Form, Function, Membership, Parameter, Parsed, Place, TemplateParameter,
};
use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
};

/// It is followed by the tree's folder, the source, the file to write, and the compiler's flags.
pub(super) const HELPER: &str = "--internal-declarations";

pub(crate) fn take_over_if_asked() {
    if std::env::args_os().nth(1).is_none_or(|first| first != HELPER) {
        return;
    }
    let arguments: Vec<_> = std::env::args().skip(2).collect();
    // clang goes as deep as the templates do.
    let thread = std::thread::Builder::new().stack_size(256 << 20).spawn(move || list(&arguments));
    if let Ok(Ok(Err(error))) = thread.map(|thread| thread.join()) {
        eprintln!("{error:#}");
    }
    std::process::exit(0);
}

fn list(arguments: &[String]) -> anyhow::Result<()> {
    let [tree, source, output, flags @ ..] = arguments else { bail!("too few arguments") };
    let clang = clang::Clang::new().map_err(anyhow::Error::msg).context("cannot load libclang")?;
    let index = clang::Index::new(&clang, false, false);
    let unit = index.parser(source).arguments(flags).keep_going(true).parse().context("clang has given up")?;
    let mut walker = Walker { tree: Path::new(tree).canonicalize()?, paths: HashMap::new(), parsed: Parsed::default() };
    for error in unit.get_diagnostics().iter().filter(|it| it.get_severity() >= Severity::Error) {
        if let Some((file, line)) = walker.place(error.get_location()) {
            walker
                .parsed
                .errors
                .entry(file)
                .or_insert_with(|| one_line(&format!("line {line}: {}", error.get_text()), 200));
        }
    }
    walker.walk(unit.get_entity(), &Surroundings::default());
    fs::write(output, serde_json::to_vec(&walker.parsed)?)?;
    // Freeing its tree would take a second.
    std::process::exit(0)
}

#[derive(Clone, Default)]
struct Surroundings {
    is_barred: bool,
    is_in_a_template: bool,
    /// The class that names it as a friend.
    friend_of: Option<String>,
}

struct Walker {
    tree: PathBuf,
    /// Within the tree, by the path that clang gives.
    paths: HashMap<PathBuf, Option<String>>,
    parsed: Parsed,
}

impl Walker {
    /// `None` outside the tree.
    fn place(&mut self, location: SourceLocation) -> Option<(String, u32)> {
        let location = location.get_expansion_location();
        let inside = |path: &PathBuf| {
            Some(path.canonicalize().ok()?.strip_prefix(&self.tree).ok()?.to_string_lossy().into_owned())
        };
        Some((self.paths.entry(location.file?.get_path()).or_insert_with_key(inside).clone()?, location.line))
    }

    fn span(&mut self, entity: Entity) -> Option<Span> {
        let (file, line) = self.place(entity.get_location()?)?;
        let ends = entity.get_range().map(|range| [range.get_start(), range.get_end()].map(|end| self.place(end)));
        let [first, last] =
            ends.unwrap_or_default().map(|end| end.filter(|(own, _)| *own == file).map_or(line, |(_, line)| line));
        Some(Span { file, first: first.min(line), last: last.max(line) })
    }

    fn walk(&mut self, parent: Entity, around: &Surroundings) {
        for entity in parent
            .get_children()
            .into_iter()
            .filter(|it| !it.is_attribute() && !it.is_reference() && !it.is_expression())
        {
            let Some(span) = self.span(entity) else { continue };
            let is_anonymous = is_a_class(entity) && (entity.is_anonymous() || entity.is_anonymous_record_decl());
            match entity.get_kind() {
                Kind::Namespace | Kind::LinkageSpec => self.walk(entity, around),
                Kind::FriendDecl => {
                    self.walk(entity, &Surroundings { friend_of: Some(qualified(parent)), ..around.clone() })
                }
                Kind::EnumDecl if entity.is_anonymous() => {
                    self.walk(entity, &Surroundings { is_barred: is_barred(entity, around), ..around.clone() })
                }
                _ if is_anonymous => {
                    self.walk(entity, &Surroundings { is_barred: is_barred(entity, around), ..around.clone() })
                }
                _ => self.add(entity, span, around),
            }
        }
    }

    fn add(&mut self, entity: Entity, span: Span, around: &Surroundings) {
        let Some(form) = form_of(entity, around) else { return };
        let parent = entity.get_semantic_parent();
        let mut declaration = Declaration {
            name: plain_name(entity),
            scope: around.friend_of.clone().unwrap_or_else(|| parent.map(qualified).unwrap_or_default()),
            membership: membership(entity, around),
            specialization: parent.filter(|it| is_a_class(*it)).and_then(specialized_arguments),
            template: template_of(entity),
            is_barred: is_barred(entity, around),
            form,
            span,
            ..Declaration::default()
        };
        // Nobody can call a deduction guide, and a change to one is a change to its class.
        if let Some(class) = entity.get_name().as_deref().and_then(|name| name.strip_prefix("<deduction guide for ")) {
            declaration.name = class.trim_end_matches('>').into();
            declaration.is_barred = true;
        }
        let is_in_a_template = around.is_in_a_template || !declaration.template.is_empty();
        let inside = Surroundings { is_barred: declaration.is_barred, is_in_a_template, friend_of: None };
        self.parsed.declarations.push(declaration);
        if is_a_class(entity) || entity.get_kind() == Kind::EnumDecl && !entity.is_scoped() {
            self.walk(entity, &inside);
        }
    }
}

fn is_a_class(entity: Entity) -> bool {
    matches!(
        entity.get_kind(),
        Kind::StructDecl
            | Kind::ClassDecl
            | Kind::UnionDecl
            | Kind::ClassTemplate
            | Kind::ClassTemplatePartialSpecialization
    )
}

fn specialized_arguments(class: Entity) -> Option<String> {
    let title = class.get_display_name().filter(|_| class.get_kind() != Kind::ClassTemplate)?;
    Some(title.split_once('<')?.1.strip_suffix('>')?.into())
}

fn is_barred(entity: Entity, around: &Surroundings) -> bool {
    let is_hidden = matches!(entity.get_accessibility(), Some(Accessibility::Private | Accessibility::Protected));
    around.is_barred || is_hidden && around.friend_of.is_none() || entity.get_availability() != Availability::Available
}

/// What a template makes, or else the entity's own kind.
fn made_kind(entity: Entity) -> Kind {
    entity.get_template_kind().unwrap_or(entity.get_kind())
}

fn plain_name(entity: Entity) -> String {
    let name = entity.get_name().unwrap_or_default();
    match made_kind(entity) {
        Kind::Constructor | Kind::Destructor => name.split('<').next().unwrap_or_default().into(),
        Kind::ConversionFunction => {
            format!("operator {}", entity.get_result_type().map(|it| it.get_display_name()).unwrap_or_default())
        }
        _ => name,
    }
}

fn qualified(entity: Entity) -> String {
    let scopes = std::iter::successors(Some(entity), Entity::get_semantic_parent);
    let is_named = |it: &Entity| {
        (it.get_kind() == Kind::Namespace && !it.is_inline_namespace() || is_a_class(*it)) && !it.is_anonymous()
    };
    let mut names: Vec<_> = scopes.filter(is_named).filter_map(|it| it.get_name()).collect();
    names.reverse();
    names.join("::")
}

fn membership(entity: Entity, around: &Surroundings) -> Membership {
    let mut parents = std::iter::successors(entity.get_semantic_parent(), Entity::get_semantic_parent);
    match made_kind(entity) {
        _ if around.friend_of.is_some() => Membership::Friend,
        _ if !parents.any(is_a_class) => Membership::None,
        Kind::Method if entity.is_static_method() => Membership::Static,
        Kind::Method | Kind::Constructor | Kind::Destructor | Kind::ConversionFunction | Kind::FieldDecl => {
            Membership::Member
        }
        _ => Membership::Static,
    }
}

fn form_of(entity: Entity, around: &Surroundings) -> Option<Form> {
    let children = entity.get_children();
    let of_kind = |kind| children.iter().filter(move |it| it.get_kind() == kind);
    let underlying =
        |alias: &Entity| Form::Alias { target: alias.get_typedef_underlying_type().map(spelling).unwrap_or_default() };
    Some(match made_kind(entity) {
        _ if around.friend_of.is_some() && (is_a_class(entity) || !entity.is_definition()) => return None,
        Kind::FunctionDecl | Kind::Method | Kind::Constructor | Kind::Destructor | Kind::ConversionFunction => {
            let has = |attribute| of_kind(attribute).next().is_some();
            Form::Function(Function {
                parameters: of_kind(Kind::ParmDecl).map(parameter).collect(),
                result: entity.get_result_type().map(spelling).unwrap_or_default(),
                is_constructor: made_kind(entity) == Kind::Constructor,
                is_const: entity.is_const_method(),
                place: match () {
                    () if has(Kind::CudaGlobalAttr) => Place::Launch,
                    () if !has(Kind::CudaDeviceAttr) => Place::Host,
                    () if has(Kind::CudaHostAttr) => Place::Anywhere,
                    () => Place::Device,
                },
            })
        }
        _ if is_a_class(entity) && entity.is_definition() => Form::Class(Class {
            arguments: specialized_arguments(entity),
            bases: of_kind(Kind::BaseSpecifier).filter_map(Entity::get_type).map(spelling).collect(),
            is_in_a_template: around.is_in_a_template,
        }),
        Kind::TypedefDecl | Kind::TypeAliasDecl => underlying(&entity),
        Kind::TypeAliasTemplateDecl => underlying(of_kind(Kind::TypeAliasDecl).next()?),
        Kind::VarDecl | Kind::FieldDecl | Kind::EnumConstantDecl => {
            let class =
                entity.get_type().and_then(|it| it.get_canonical_type().get_declaration()).filter(|it| is_a_class(*it));
            Form::Variable {
                spelling: entity.get_type().map(spelling).unwrap_or_default(),
                class: class.map(qualified).unwrap_or_default(),
            }
        }
        Kind::EnumDecl => {
            Form::Enum { enumerators: of_kind(Kind::EnumConstantDecl).filter_map(Entity::get_name).collect() }
        }
        // libclang has no kind for a variable template, and this crate none for a concept.
        Kind::UnexposedDecl | Kind::NotImplemented => match printed(&entity) {
            text if text.contains(" concept ") => Form::Concept,
            text if text.starts_with("template") => Form::Variable { spelling: String::new(), class: String::new() },
            _ => return None,
        },
        _ => return None,
    })
}

fn spelling(own: clang::Type) -> String {
    let canonical = own.get_canonical_type().get_display_name();
    let is_dependent = ["-parameter-", "dependent type", "decltype"].iter().any(|sign| canonical.contains(sign));
    let has_private_names = canonical.contains("::_") || canonical.starts_with('_') && !canonical.contains("int128");
    without_versions(&if is_dependent || has_private_names { own.get_display_name() } else { canonical }).into_owned()
}

fn printed(entity: &Entity) -> String {
    entity.get_pretty_printer().set_flag(PrintingPolicyFlag::UseTerseOutput, true).print()
}

fn parameter(entity: &Entity) -> Parameter {
    Parameter {
        name: entity.get_name().unwrap_or_default(),
        spelling: entity.get_type().map(spelling).unwrap_or_default(),
        has_default: printed(entity).contains(" = "),
    }
}

fn template_of(entity: Entity) -> Vec<TemplateParameter> {
    if matches!(entity.get_kind(), Kind::UnexposedDecl | Kind::NotImplemented) {
        return TemplateParameter::list_in(&printed(&entity));
    }
    let parameters = |entity: Entity| {
        let kinds = [Kind::TemplateTypeParameter, Kind::NonTypeTemplateParameter, Kind::TemplateTemplateParameter];
        let own = entity.get_children().into_iter().filter(move |it| kinds.contains(&it.get_kind()));
        own.map(|it| TemplateParameter::of(&printed(&it), it.get_kind() == Kind::NonTypeTemplateParameter))
            .collect::<Vec<_>>()
    };
    let mut all = parameters(entity);
    // Defaults stand at the first declaration. A member that is defined outside its class has more parameters here.
    let first = if all.is_empty() { Vec::new() } else { parameters(entity.get_canonical_entity()) };
    for (own, first) in all.iter_mut().rev().zip(first.iter().rev()) {
        own.has_default |= first.has_default;
    }
    all
}
