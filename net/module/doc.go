// Package module is the WebAssembly side of prediction: it runs a game's rules in a browser, for the TypeScript client.
//
// Games do not import it. The files that "serve" and "build" generate do.
package module
