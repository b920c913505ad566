# Start a pipeline on the default branch with TASK set, and get a merge request.
# The runner needs Docker-in-Docker. Scope ANTHROPIC_API_KEY to the environment
# "agent", and PUSH_TOKEN to "publish".
workflow:
  rules:
    - if: $TASK && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

default:
  image: registry.example.com/tools/cordon # built from Cordon's Dockerfile, plus your agent

work:
  stage: build
  environment: {name: agent, action: access}
  services: [docker:dind]
  variables:
    DOCKER_HOST: tcp://docker:2375
    DOCKER_TLS_CERTDIR: ""
  script:
    - printf '%s\n' "$TASK" | cordon run --trust --image golang:1 --agent claude --prompt-file - --timeout 30m --verify 'make test'
    - cordon export 1 run.cordon
  artifacts:
    when: always
    paths: [run.cordon, .cordon/results/]

publish:
  stage: deploy
  environment: {name: publish, action: access}
  variables:
    GIT_AUTHOR_NAME: $GITLAB_USER_NAME
    GIT_AUTHOR_EMAIL: $GITLAB_USER_EMAIL
    GIT_COMMITTER_NAME: $GITLAB_USER_NAME
    GIT_COMMITTER_EMAIL: $GITLAB_USER_EMAIL
  script:
    - cordon merge "$(cordon import run.cordon)" --branch "agent/$CI_PIPELINE_ID"
    - git push -o merge_request.create "https://token:$PUSH_TOKEN@$CI_SERVER_HOST/$CI_PROJECT_PATH.git" "agent/$CI_PIPELINE_ID"
