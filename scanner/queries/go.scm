(function_declaration name: (_) @name) @function
(method_declaration name: (_) @name) @function
(type_spec name: (_) @name) @type
(const_spec name: (identifier) @name) @constant
(comment) @comment
