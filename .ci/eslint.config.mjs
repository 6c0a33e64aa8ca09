import js from "@eslint/js";

// tsc knows the browser's names, and reports unknown ones.
export default [js.configs.recommended, { rules: { "no-undef": "off", eqeqeq: "error", "prefer-const": "error" } }];
