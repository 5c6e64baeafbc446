package main

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"path"
	"runtime"
	"strings"
)

const (
	token     = "CANARYtoken"
	signature = "CANARYsignature"
	layerSize = 3000000
)

// addRegistry serves one image under every name, as Docker Hub does: www.example.com gives the tokens, and a signed
// redirect leads to the blobs on k8s.gcr.io. These repositories differ:
//
//	denied   its blobs are on denied.outside.example
//	altered  its configuration does not have its digest
//	private  it gets no token
//	missing  it does not exist
//
// mirror.example.com needs no token, and has only the repository "mirrored" of registry.k8s.io, below /cache.
func addRegistry(routes *http.ServeMux) {
	blobs := map[string]string{}
	describe := func(content string) string {
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content)))
		blobs[digest] = content
		return fmt.Sprintf(`"digest":%q,"size":%d`, digest, len(content))
	}
	manifest := fmt.Sprintf(`{"schemaVersion":2,"config":{%s},"layers":[{%s},{%s}]}`,
		describe("{}"), describe("small"), describe(strings.Repeat("x", layerSize)))
	blobs["latest"] = fmt.Sprintf(`{"schemaVersion":2,"manifests":[
		{"digest":"sha256:%064d","platform":{"os":"windows","architecture":%[2]q}},
		{%s,"platform":{"os":"linux","architecture":%[2]q}}]}`, 0, runtime.GOARCH, describe(manifest))
	describe(blobs["latest"])
	send := func(writer http.ResponseWriter, request *http.Request) {
		content, isKnown := blobs[path.Base(request.URL.Path)]
		if !isKnown {
			http.NotFound(writer, request)
			return
		}
		if content == "{}" && strings.Contains(request.URL.Path, "/altered/") {
			content = "[]"
		}
		writer.Header().Set("Content-Length", fmt.Sprint(len(content)))
		fmt.Fprint(writer, content)
	}

	routes.HandleFunc("/v2/", func(writer http.ResponseWriter, request *http.Request) {
		writer.Header().Set("Docker-Distribution-Api-Version", "registry/2.0")
		name := request.URL.Path
		isUnofficial := request.Host == "registry-1.docker.io" && !strings.HasPrefix(name, "/v2/library/")
		switch {
		case request.Header.Get("Authorization") != "Bearer "+token:
			writer.Header().Set("WWW-Authenticate", `Bearer realm="https://www.example.com/token",service="lab"`)
			writer.WriteHeader(http.StatusUnauthorized)
		case strings.Contains(name, "/missing/") || isUnofficial:
			http.NotFound(writer, request)
		case strings.Contains(name, "/manifests/"):
			send(writer, request)
		default:
			host := "k8s.gcr.io"
			if strings.Contains(name, "/denied/") {
				host = "denied.outside.example"
			}
			http.Redirect(writer, request, "https://"+host+"/store"+name+"?signature="+signature, http.StatusTemporaryRedirect)
		}
	})
	routes.HandleFunc("/token", func(writer http.ResponseWriter, request *http.Request) {
		scope := request.FormValue("scope")
		if request.FormValue("service") != "lab" || !strings.HasSuffix(scope, ":pull") || strings.Contains(scope, "private") {
			writer.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(writer, `{"token":%q}`, token)
	})
	routes.HandleFunc("/store/", func(writer http.ResponseWriter, request *http.Request) {
		// A store refuses a request that has a token beside its signature.
		if request.FormValue("signature") != signature || request.Header.Get("Authorization") != "" {
			writer.WriteHeader(http.StatusBadRequest)
			return
		}
		send(writer, request)
	})
	routes.HandleFunc("mirror.example.com/cache/v2/", func(writer http.ResponseWriter, request *http.Request) {
		if !strings.HasPrefix(request.URL.Path, "/cache/v2/mirrored/") || request.FormValue("ns") != "registry.k8s.io" {
			http.NotFound(writer, request)
			return
		}
		send(writer, request)
	})
}
