proxy:
  host: proxy.corp.example:3128
  password: qzqzqz
  exempt: [localhost, .svc, .cluster.local]
