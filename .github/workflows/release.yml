# Publishes a release from a tag such as v0.14.7+candor.1.
# It needs the repository variable IMAGE (<host>/<name>), and the secrets REGISTRY_USER and REGISTRY_PASSWORD.
name: release

on:
  push:
    tags: ['v*candor*']

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-latest
    env:
      IMAGE: ${{ vars.IMAGE }}
      VERSION: ${{ github.ref_name }}
      ARCHES: amd64 arm64
      DOWNLOADS: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-go@v5
        with:
          go-version: '1.26'
      - name: Check that the source names this version
        run: grep -qF "\"$VERSION\"" internal/version/version.go
      - name: Log in to the registry
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: docker login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
      - run: make release image-push
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          mkdir assets
          tar -C out -czf assets/kustomize.tar.gz kustomize
          cp out/infrastructure-openstack/"$VERSION"/* out/plugin/* out/*.whl \
            out/{cluster-api-operator.yaml,image.tar,sbom.cdx.json,NOTICES.txt} assets
          (cd assets && sha256sum -- *) >checksums.txt
          gh release create "$VERSION" --verify-tag --generate-notes assets/* checksums.txt
