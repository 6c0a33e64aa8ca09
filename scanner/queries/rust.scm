; A definition is captured under the word that describes it. A @scope only lends its name.
(function_item name: (_) @name) @function
(function_signature_item name: (_) @name) @function
(struct_item name: (_) @name) @struct
(enum_item name: (_) @name) @enum
(union_item name: (_) @name) @union
(trait_item name: (_) @name) @trait
(type_item name: (_) @name) @type
(const_item name: (_) @name) @constant
(static_item name: (_) @name) @constant
(macro_definition name: (_) @name) @macro
(mod_item name: (_) @name body: (_)) @module
(field_declaration name: (_) @name) @field
(enum_variant name: (_) @name) @variant
(impl_item type: [(type_identifier) @name (generic_type type: (_) @name)]) @scope
[(line_comment) (block_comment)] @comment
