// Without `validatorUrl: null`, the page would send the schema's address to an outside validator.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#reference", validatorUrl: null, defaultModelsExpandDepth: 0 });
