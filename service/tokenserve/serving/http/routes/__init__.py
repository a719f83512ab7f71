"""tokenserve's own routes and the providers' counting routes, with their OpenAPI document."""
