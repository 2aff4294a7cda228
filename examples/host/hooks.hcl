hook "stop-wiki" {
  run     = ["systemctl", "stop", "wiki.service"]
  timeout = "2m"
}

hook "start-wiki" {
  run = ["sh", "-c", <<-SH
    systemctl start wiki.service && logger "backup of $AGECASK_SOURCE: $AGECASK_OUTCOME"
  SH
  ]
}
