# From a feature's description to reviewed code. Describe the feature in FEATURE.md, then:
#
#   cordon batch spec-driven.yml --agent claude
#   cordon diff review
#   cordon merge review
#
# Change `make test` to your project's own check.
tasks:
  - name: constitution
    prompt: Read this project. Write specs/constitution.md, with the principles that any change to it must keep.
    produces: [specs/constitution.md]

  - name: specify
    needs: [constitution]
    requires: [FEATURE.md, specs/constitution.md]
    prompt: Write specs/spec.md for the feature in FEATURE.md, with user stories and acceptance criteria. Leave the design out.
    produces: [specs/spec.md]

  - name: plan
    needs: [specify]
    requires: [specs/spec.md]
    prompt: Write specs/plan.md, a design that meets specs/spec.md within specs/constitution.md.
    produces: [specs/plan.md]

  - name: tasks
    needs: [plan]
    requires: [specs/plan.md]
    prompt: Write specs/tasks.md, which breaks specs/plan.md into small steps in order, each with its test.
    produces: [specs/tasks.md]

  - name: implement
    needs: [tasks]
    requires: [specs/tasks.md]
    prompt: Carry out each step of specs/tasks.md, tests first.
    verify: make test
    require_changes: true
    max_retries: 2

  # The loop: a failed check goes back to the agent, which reviews and fixes again.
  - name: review
    needs: [implement]
    prompt: |
      Review the uncommitted changes against specs/spec.md, and fix what you find.
      Write specs/review.md with your findings. End it with the line "VERDICT: approved"
      only if this pass found nothing to fix.
    produces: [specs/review.md]
    verify:
      - make test
      - "grep -q '^VERDICT: approved' specs/review.md || { cat specs/review.md; exit 1; }"
    max_retries: 3
