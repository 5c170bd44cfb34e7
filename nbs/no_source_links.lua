-- nbdev links each definition to a hosted repository. The code is on the page already, and no host is configured.
function Link(link)
  if link.target:match("^/?blob/") then
    return {}
  end
end
