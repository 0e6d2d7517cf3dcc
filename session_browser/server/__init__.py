"""The HTTP and SSE API, which `docs/http.md` describes. `hosting.Server` is the way in."""
