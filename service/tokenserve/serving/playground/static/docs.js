// Without `validatorUrl: null`, the page would send the schema's address to an outside validator.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#reference", validatorUrl: null, defaultModelsExpandDepth: 0 });

// A text/plain body needs its options in the query, and a JSON body has them in itself. Swagger UI chooses the examples
// of a body and of each parameter apart, so this makes the parameters follow the body. The names are from examples.py.
document.addEventListener("change", ({ target }) => {
  if (!target.matches(".body-param-content-type select")) return;
  const name = target.value === "text/plain" ? "plainText" : "leftOut";
  for (const examples of target.closest(".opblock").querySelectorAll("[data-param-name] select")) {
    if (!examples.querySelector(`[value=${name}]`)) continue;
    examples.value = name;
    examples.dispatchEvent(new Event("change", { bubbles: true }));
  }
});
