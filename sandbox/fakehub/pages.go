package fakehub

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
)

// addPages adds the routes outside the REST API.
func (h *Hub) addPages(mux *http.ServeMux) {
	for _, method := range []string{"GET ", "POST "} {
		mux.HandleFunc(method+"/login/oauth/authorize", h.authorizePage)
		mux.HandleFunc(method+"/apps/"+appSlug+"/installations/new", h.installPage)
	}
	mux.HandleFunc("POST /login/oauth/access_token", h.tradeCode)
	mux.HandleFunc("POST /settings/apps/new", h.manifestPage)
	mux.HandleFunc("POST /organizations/{org}/settings/apps/new", h.manifestPage)
	mux.HandleFunc("GET /favicon.ico", http.NotFound)
	mux.HandleFunc("POST /graphql", h.graphQL)
	mux.HandleFunc("POST /api/graphql", h.graphQL)
}

// ask shows buttons that post their label back to the same address, as the field "choice".
func ask(w http.ResponseWriter, status int, question string, choices ...string) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	fmt.Fprintf(w, `<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<title>The local GitHub</title><body style="font: 16px system-ui, sans-serif; text-align: center; margin: 20vh 1em">
<p>The local GitHub</p><h1>%s</h1><form method="post">`, html.EscapeString(question))
	for _, choice := range choices {
		fmt.Fprintf(w, `<button name="choice" value="%s" style="font: inherit; margin: .3em; padding: .5em 1.5em">%[1]s</button>`, html.EscapeString(choice))
	}
	fmt.Fprint(w, `</form>`)
}

func sendBack(w http.ResponseWriter, r *http.Request, address string, query url.Values) {
	http.Redirect(w, r, address+"?"+query.Encode(), http.StatusFound)
}
