import js from "@eslint/js";
import globals from "globals";

const asHtml = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "prefer-const": "error",
      "no-eval": "error",
      "no-new-func": "error",
      "no-restricted-properties": [
        "error",
        ...asHtml.map((property) => ({ property, message: "Workflows come from strangers: insert text as text." })),
      ],
    },
  },
];
